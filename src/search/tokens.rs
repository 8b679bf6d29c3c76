//! The one-token edits of a line of code, in any language with C's or Python's operators.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// Comparisons, and numbers that are off by one.
    Boundary,
    /// Other operators, negations and swapped arguments.
    Operator,
}

/// Within each group, any token may be a slip for another.
const COMPARISONS: &str = "< <= > >= | == != | === !== | .. ..=";
const OPERATORS: &str = "+ - | * / | / % | += -= | ++ -- | && || | and or | min max | any all | some every | floor ceil \
    | true false | True False | break continue";
const PYTHON_OPERATORS: &str = "/ // | // %";

/// The line with one token changed, in every way that `family` has. Strings and comments are left alone.
pub fn variants(line: &str, family: Family, python: bool) -> Vec<String> {
    let code = blanked(line, python);
    let changes = match family {
        Family::Boundary => [swaps(&code, COMPARISONS), off_by_one(&code)].concat(),
        Family::Operator => {
            let own = swaps(&code, if python { PYTHON_OPERATORS } else { "" });
            [swaps(&code, OPERATORS), own, negations(line, &code, python), swapped_arguments(line, &code)].concat()
        }
    };
    let mut variants = Vec::new();
    for (range, new) in changes {
        let variant = format!("{}{new}{}", &line[..range.start], &line[range.end..]);
        if variant != line && !variants.contains(&variant) {
            variants.push(variant);
        }
    }
    variants
}

type Change = (Range<usize>, String);

/// The line without its comment, and with each byte of a string as `"`, so that places in it stay the same.
fn blanked(line: &str, python: bool) -> String {
    static PYTHON: LazyLock<Regex> = crate::pattern!(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|#.*"#);
    static OTHER: LazyLock<Regex> =
        crate::pattern!(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`|//.*|/\*.*|^\s*(\* |\*/|#).*"#);
    let blank = |found: &regex::Captures| match &found[0] {
        text if text.starts_with(['"', '\'', '`']) => "\"".repeat(text.len()),
        _ => String::new(),
    };
    (if python { &PYTHON } else { &OTHER }).replace_all(line.trim_end(), blank).into_owned()
}

fn swaps(code: &str, groups: &str) -> Vec<Change> {
    static TOKEN: LazyLock<Regex> =
        crate::pattern!(r"\w+|\.\.[.=]?|[-=]>|<-|<<=?|>>=?|[=!]==?|\+\+|--|\*\*|//|&&|\|\||[-+*/%<>]=?");
    let mut changes = Vec::new();
    for token in TOKEN.find_iter(code) {
        let spaced = code[..token.start()].ends_with(' ') && code[token.end()..].starts_with(' ');
        let is_bracket = matches!(token.as_str(), "<" | ">") && !spaced && code.contains('<') && code.contains('>');
        let groups = groups.split(" | ").filter(|group| !is_bracket && group.split(' ').any(|it| it == token.as_str()));
        changes.extend(groups.flat_map(str::split_whitespace).map(|other| (token.range(), other.to_owned())));
    }
    changes
}

fn off_by_one(code: &str) -> Vec<Change> {
    static STEP: LazyLock<Regex> = crate::pattern!(r"[\w)\]]( ?[-+] ?1)([^\w.]|$)");
    static NUMBER: LazyLock<Regex> = crate::pattern!(r"\w+(\.\d\w*)?");
    static BOUND: LazyLock<Regex> = crate::pattern!(
        r"(?x) (\blen\([\w.]+\) | \.len\(\) | \.length\b | \.size\(\)) | [\[:]([a-z_][\w.]*)\]
        | \b(?:range|slice|substring)\((?:[^()]*,\s*)?([a-z_][\w.]*)\)"
    );
    let mut changes: Vec<_> =
        STEP.captures_iter(code).filter_map(|it| Some((it.get(1)?.range(), String::new()))).collect();
    for (token, number) in NUMBER.find_iter(code).filter_map(|it| Some((it, it.as_str().parse::<u32>().ok()?))) {
        let neighbours = number.checked_add(1).into_iter().chain(number.checked_sub(1));
        changes.extend(neighbours.map(|other| (token.range(), other.to_string())));
    }
    for end in BOUND.captures_iter(code).filter_map(|it| Some(it.iter().skip(1).flatten().next()?.end())) {
        changes.extend([" - 1", " + 1"].map(|step| (end..end, step.to_owned())));
    }
    changes
}

fn negations(line: &str, code: &str, python: bool) -> Vec<Change> {
    static NOT: LazyLock<Regex> = crate::pattern!(r"(\bnot )|(?:^|[^\w)\]])(!)[\w(]");
    static CONDITION: LazyLock<Regex> =
        crate::pattern!(r"\b(?:if|elif|while) (?:\(([^!].*)\)(?: \{| return\b.*)?|([^!].*?)(?::| \{))$");
    let nots = NOT.captures_iter(code).filter_map(|it| it.get(1).or(it.get(2)));
    let mut changes: Vec<_> = nots.map(|not| (not.range(), String::new())).collect();
    let condition = CONDITION.captures(code).and_then(|it| it.get(1).or(it.get(2)));
    if let Some(range) = condition.filter(|it| !it.as_str().starts_with("not ")).map(|it| it.range()) {
        let condition = &line[range.clone()];
        let condition = if condition.contains(' ') { format!("({condition})") } else { condition.into() };
        changes.push((range, format!("{}{condition}", if python { "not " } else { "!" })));
    }
    changes
}

fn swapped_arguments(line: &str, code: &str) -> Vec<Change> {
    // For each open bracket, the places of it and of its commas so far.
    let (mut open, mut changes): (Vec<Vec<usize>>, _) = Default::default();
    for (at, c) in code.char_indices() {
        match c {
            '(' | '[' | '{' => open.push(vec![at]),
            ',' => open.last_mut().into_iter().for_each(|marks| marks.push(at)),
            ')' | ']' | '}' => {
                let marks = [open.pop().filter(|_| c == ')').unwrap_or_default(), vec![at]].concat();
                let swap = |three: &[usize]| {
                    let (first, second) = (&line[three[0] + 1..three[1]], &line[three[1] + 1..three[2]]);
                    let space = &first[..first.len() - first.trim_start().len()];
                    let plain = !second.trim().is_empty() && !code[three[0]..three[2]].contains([':', '=']);
                    plain.then(|| (three[0] + 1..three[2], format!("{space}{}, {}", second.trim(), first.trim())))
                };
                changes = [changes, marks.windows(3).filter_map(swap).collect::<Vec<_>>()].concat();
            }
            _ => {}
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Family::{Boundary, Operator};
    use super::*;

    #[test]
    fn each_kind_of_slip_has_its_repair_among_the_variants() {
        for (family, python, slip, repair) in [
            (Boundary, true, "if a<b:  # a < b", "if a<=b:  # a < b"),
            (Boundary, true, "for i in range(1, n):", "for i in range(1, n + 1):"),
            (Boundary, false, "return xs[xs.length];", "return xs[xs.length - 1];"),
            (Boundary, false, "(1..n).sum()", "(1..=n).sum()"),
            (Boundary, true, "x = y[i + 1]", "x = y[i]"),
            (Operator, true, "half = n / 2", "half = n // 2"),
            (Operator, true, "if x is not None:", "if x is None:"),
            (Operator, true, "if name == 'é':", "if not (name == 'é'):"),
            (Operator, false, "if (ready) {", "if (!ready) {"),
            (Operator, false, "if !done && more {", "if !done || more {"),
            (Operator, false, "f(\"a, b\", g(x), y);", "f(\"a, b\", y, g(x));"),
        ] {
            let found = variants(slip, family, python);
            assert!(found.iter().any(|it| it == repair), "{slip}: {found:?}");
        }
    }

    #[test]
    fn strings_comments_and_type_brackets_are_left_alone() {
        for line in ["say(\"1 < 2 and x\"); // a + b", "fn f() -> Vec<Option<T>> {", " * one or two"] {
            assert_eq!([variants(line, Boundary, false), variants(line, Operator, false)].concat(), [""; 0], "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_line_gives_variants_that_keep_its_line_break(line in r#"(if |not |[a1é "'#/*(),<+!:\[\]]){0,24}"#, python: bool) {
            for family in [Boundary, Operator] {
                prop_assert!(variants(&(line.clone() + "\r\n"), family, python).iter().all(|it| it.ends_with("\r\n")));
            }
        }
    }
}
