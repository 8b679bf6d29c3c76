//! YAML as people and models write it, parsed in bounded time and memory.

use serde::de::DeserializeOwned;

const DEEPEST: usize = 10_000;
const MOST_ALIASES: usize = 64;

/// Parses the document in `text`, which may sit in a Markdown fence or after a `---` line.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    if text.trim().is_empty() {
        return Err("it is empty".into());
    }
    let attempt = |text: &str| {
        check_size(text)?;
        serde_yaml::from_str(text).map_err(|error| error.to_string())
    };
    attempt(text).or_else(|error| match unwrapped(text) {
        Some(inner) if !inner.trim().is_empty() => attempt(&inner),
        _ => Err(error),
    })
}

/// The lines between the first unindented fence or `---` and its closing line.
fn unwrapped(text: &str) -> Option<String> {
    let marker = |line: &str| ["```", "~~~", "---"].into_iter().find(|marker| line.starts_with(marker));
    let mut lines = text.lines().skip_while(|line| marker(line).is_none());
    let opening = marker(lines.next()?)?;
    Some(lines.take_while(|line| !line.starts_with(opening)).flat_map(|line| [line, "\n"]).collect())
}

/// The parser is quadratic in the depth of brackets, and aliases multiply what they name.
fn check_size(text: &str) -> Result<(), String> {
    let mut depth = 0usize;
    for byte in text.bytes() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        // Logs quoted in a report open brackets that they never close (colour codes do), so allow many.
        if depth > DEEPEST {
            return Err("it is nested too deeply".into());
        }
    }
    let named = |sigil: char| {
        let words = text.split(|c: char| c.is_whitespace() || ",[]{}".contains(c));
        words.filter_map(move |word| word.strip_prefix(sigil)).filter(|name| !name.is_empty())
    };
    let anchors: std::collections::HashSet<&str> = named('&').collect();
    let aliases = named('*').filter(|name| anchors.contains(name)).count();
    if aliases > MOST_ALIASES && aliases.saturating_mul(text.len()) > 16 * super::text::MIB {
        return Err("it repeats too many aliases".into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_wrapped_document_reads_like_a_bare_one() {
        let expected = BTreeMap::from([("a".to_owned(), "```\nb\n".to_owned())]);
        let bare = "a: |\n  ```\n  b\n";
        let wrappers =
            [("", ""), ("Here it is:\n```yaml\n", "```\nDone."), ("My report.\n---\n", ""), ("---\n", "---\n")];
        for (before, after) in wrappers {
            assert_eq!(parse(&format!("{before}{bare}{after}")), Ok(expected.clone()));
        }
    }

    #[test]
    fn runaway_documents_are_refused() {
        assert!(parse::<serde_yaml::Value>(&"[".repeat(200_000)).unwrap_err().contains("nested"));
        let wide = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(1000));
        assert!(parse::<serde_yaml::Value>(&wide).unwrap_err().contains("aliases"));
    }
}
