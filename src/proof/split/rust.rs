//! Separating the changes to a Rust file's own tests from those to the rest of it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::Halves;
use crate::git::hunks::hunks;

/// A whole test item, or one line of anything else. A diff of these cannot match a brace of one kind with the other.
#[derive(Debug)]
struct Piece<'a> {
    text: &'a str,
    is_test: bool,
}

/// `None` if no test changed. Examples in doc comments are tests only if `doc_tests`.
pub fn split(old: &str, new: &str, doc_tests: bool) -> Option<Halves> {
    let (before, after) = (pieces(old, doc_tests), pieces(new, doc_tests));
    let (mut tests, mut source, mut at) = (Vec::new(), Vec::new(), 0);
    for (gone, come) in hunks(&before, &after).ok()? {
        let (same, removed, added) = (before.get(at..gone.start)?, before.get(gone.clone())?, after.get(come)?);
        let of = |pieces: &[Piece], is_test: bool| {
            pieces.iter().filter(|it| it.is_test == is_test).map(|it| it.text).collect::<String>()
        };
        let same: String = same.iter().map(|piece| piece.text).collect();
        let (old_code, new_code) = (of(removed, false), of(added, false));
        // Blank lines come and go with tests.
        let new_code =
            if old_code.trim().is_empty() && new_code.trim().is_empty() { old_code.clone() } else { new_code };
        tests.extend([same.clone(), old_code, of(added, true)]);
        source.extend([same, new_code, of(removed, true)]);
        at = gone.end;
    }
    let rest: String = before.get(at..)?.iter().map(|piece| piece.text).collect();
    let test_items =
        |pieces: &[Piece]| pieces.iter().filter(|it| it.is_test).map(|it| it.text.trim_end()).collect::<String>();
    (test_items(&before) != test_items(&after))
        .then(|| Halves { tests: tests.concat() + &rest, source: source.concat() + &rest })
}

fn pieces(text: &str, doc_tests: bool) -> Vec<Piece<'_>> {
    let mut tests = test_items(text).into_iter().peekable();
    let (mut pieces, mut at) = (Vec::new(), 0);
    let line_end = |from: usize| text[from..].find('\n').map_or(text.len(), |length| from + length + 1);
    while at < text.len() {
        let mut end = line_end(at);
        let mut is_test = false;
        while let Some(item) = tests.next_if(|item| item.start < end) {
            (end, is_test) = (end.max(line_end(item.end)), true);
        }
        if doc_tests && !is_test && is_doc_fence(&text[at..end]) {
            let length = text[end..]
                .split_inclusive('\n')
                .scan(false, |closed, line| (!std::mem::replace(closed, is_doc_fence(line))).then_some(line.len()));
            (end, is_test) = (end + length.sum::<usize>(), true);
        }
        pieces.push(Piece { text: &text[at..end], is_test });
        at = end;
    }
    pieces
}

fn is_doc_fence(line: &str) -> bool {
    ["///", "//!"]
        .iter()
        .filter_map(|marker| line.trim_start().strip_prefix(marker))
        .any(|rest| rest.trim_start().starts_with("```"))
}

/// Each item under `#[cfg(test)]` or a test attribute, from the first of its attributes and doc comments.
fn test_items(text: &str) -> Vec<Range<usize>> {
    static TOKEN: LazyLock<Regex> = crate::pattern!(
        r##"(?xs) //[^\n]* | /\*.*?\*/ | \b[bc]?r\#*" | "(?:\\.|[^"\\])*" | '(?:\\.[^'\n]*|[^'\\])' | \#\[ | [\[\](){};,] | \w+"##
    );
    static TEST: LazyLock<Regex> =
        crate::pattern!(r"^#\[\s*(cfg\(\s*(all\(([^()]*,\s*)?)?test\s*[,)]|(\w+::)*(test|rstest|test_case)\s*[\](])");
    let mut items = Vec::new();
    // Where the present attributes began, the depth of the attribute being read, and the test item being read.
    let (mut lead, mut attribute, mut open): (Option<usize>, Option<usize>, Option<(usize, usize)>) =
        (None, None, None);
    let (mut depth, mut at, mut is_declaration) = (0usize, 0, false);
    while let Some(token) = TOKEN.find_at(text, at) {
        let word = token.as_str();
        at = token.end();
        match word {
            "#[" => {
                let start = *lead.get_or_insert(token.start());
                if open.is_none() && TEST.is_match(&text[token.start()..]) {
                    (open, is_declaration) = (Some((start, depth)), false);
                }
                attribute.get_or_insert(depth);
                depth += 1;
            }
            "[" | "(" | "{" => depth += 1,
            "]" | ")" | "}" => depth = depth.saturating_sub(1),
            "fn" | "impl" | "struct" | "enum" | "trait" | "type" | "const" | "static" | "let" => is_declaration = true,
            _ if word.starts_with("///") => drop(lead.get_or_insert(token.start())),
            _ if word.ends_with('"') && !word.starts_with(['"', '/']) => {
                let closing = format!("\"{}", "#".repeat(word.matches('#').count()));
                at = text[at..].find(&closing).map_or(text.len(), |length| at + length + closing.len());
            }
            _ => {}
        }
        if attribute.is_none() && !word.starts_with('/') {
            lead = None;
        }
        attribute.take_if(|outside| *outside == depth);
        let ends = |(_, outside): &mut (usize, usize)| {
            depth < *outside || depth == *outside && (word == "}" || word == ";" || word == "," && !is_declaration)
        };
        items.extend(open.take_if(ends).map(|(start, _)| start..at));
    }
    items
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn file(code: &str, test: &str) -> String {
        format!("fn f() {{\n    {code}\n}}\n\n/// Docs.\n#[cfg(test)]\nmod tests {{\n    {test}\n}}\nfn g() {{}}\n")
    }

    #[test]
    fn braces_in_strings_and_comments_do_not_end_a_test_module() {
        let test = r###"fn t<'a>() { a("}\"", '}', r#"}"}"#); /* } */ } // }"###;
        let halves = split(&file("old", ""), &file("new", test), false).unwrap();
        assert_eq!(halves, Halves { tests: file("old", test), source: file("new", "") });
    }

    #[test]
    fn a_first_test_module_leaves_the_source_as_it_was() {
        let halves = split("fn f() {}\n", "fn f() {}\n\n#[test]\nfn t() {\n}\n", false).unwrap();
        assert_eq!(halves, Halves { tests: "fn f() {}\n#[test]\nfn t() {\n}\n".into(), source: "fn f() {}\n".into() });
    }

    #[test]
    fn code_that_tests_leave_out_is_no_test() {
        assert_eq!(split("#[cfg(not(test))]\nfn f() { 1 }\n", "#[cfg(not(test))]\nfn f() { 2 }\n", false), None);
    }

    #[test]
    fn an_example_is_a_test_when_doc_tests_are_run() {
        let (old, new) = ("/// F.\nfn f() { 1 }\n", "/// F.\n/// ```\n/// f();\n/// ```\nfn f() { 2 }\n");
        assert_eq!(split(old, new, false), None);
        assert_eq!(split(old, new, true).unwrap().source, "/// F.\nfn f() { 2 }\n");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_half_has_its_own_changes_alone(parts in prop::array::uniform4("[a-c](;\n[a-c]|\\{\n[a-c]\n\\}){0,3}")) {
            let [old_code, new_code, old_test, new_test] = parts;
            let expected = Halves { tests: file(&old_code, &new_test), source: file(&new_code, &old_test) };
            let halves = split(&file(&old_code, &old_test), &file(&new_code, &new_test), false);
            prop_assert_eq!(halves, (old_test != new_test).then_some(expected));
        }

        #[test]
        fn the_pieces_of_any_text_add_up_to_it(text in "(#\\[test\\]|/// ```|r#|[é\"'{}();/*\n ]){0,30}") {
            prop_assert_eq!(pieces(&text, true).iter().map(|piece| piece.text).collect::<String>(), text);
        }
    }
}
