//! The lines at which one-token edits are tried: those near the suspects, then the functions that the failure names.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::edit::{self, Sources};
use crate::model::RepoPath;
use crate::model::evidence::Place;
use crate::runner::{FileRole, role_of};

/// How many lines on each side of a suspect count as near it.
const REACH: usize = 8;
/// How many calls deep functions are followed.
const DEPTH: usize = 4;
const ENDINGS: &str = "c cc cjs cpp cs dart go h hpp java js jsx kt mjs php py rb rs scala swift ts tsx";

struct File<'a> {
    lines: Vec<&'a str>,
    /// From this line on it is tests, which are read but never edited.
    tests: usize,
}

pub fn is_code(file: &RepoPath) -> bool {
    file.as_str().rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.split(' ').any(|known| known == ending))
}

/// Lines, counted from 0, likeliest first. `tests` are the names of the failing tests, and `clues` any text about
/// the failure.
pub fn lines(sources: &Sources, suspects: &[Place], tests: &[&str], clues: &str) -> Vec<(RepoPath, usize)> {
    let read = |(path, text): (&RepoPath, &'_ String)| {
        if role_of(path.as_str()) == FileRole::Test { 0 } else { edit::tests_begin(text) }
    };
    let files: BTreeMap<_, _> =
        sources.iter().map(|it| (it.0, File { lines: edit::lines(it.1), tests: read(it) })).collect();
    let mut found = Vec::new();
    for apart in 0..=REACH {
        for place in suspects {
            let around = [place.line.checked_sub(apart + 1), place.line.saturating_add(apart).checked_sub(1)];
            found.extend(around.into_iter().flatten().map(|at| (&place.file, at)));
        }
    }
    let mut definitions: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    let mut in_tests = Vec::new();
    for (path, file) in &files {
        for (at, line) in file.lines.iter().enumerate() {
            if at >= file.tests && tests.iter().any(|name| line.contains(name)) {
                in_tests.extend(block(&file.lines, at).map(|at| (*path, at)));
            }
            defined(line).into_iter().for_each(|name| definitions.entry(name).or_default().push((*path, at)));
        }
    }
    let text_of = |&(path, at): &(&RepoPath, usize)| files.get(path)?.lines.get(at).copied();
    let mut texts: Vec<_> =
        in_tests.iter().filter_map(text_of).chain([clues]).chain(found.iter().filter_map(text_of)).collect();
    for _ in 0..DEPTH {
        let names = texts.iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let places: Vec<_> = names.filter_map(|name| definitions.remove(name)).flatten().collect();
        let bodies = places.into_iter().flat_map(|(path, at)| block(&files[path].lines, at).map(move |at| (path, at)));
        let bodies: Vec<_> = bodies.collect();
        texts = bodies.iter().filter_map(text_of).collect();
        found.extend(bodies);
    }
    let (mut seen, mut prose) = (HashSet::new(), BTreeMap::new());
    found.retain(|&(path, at)| {
        let Some(file) = files.get(path).filter(|file| at < file.tests.min(file.lines.len())) else { return false };
        seen.insert((path, at)) && !prose.entry(path).or_insert_with(|| docstrings(&file.lines)).contains(&at)
    });
    found.into_iter().map(|(path, at)| (path.clone(), at)).collect()
}

/// The function or constant that a line begins to define.
fn defined(line: &str) -> Option<&str> {
    static DEFINITION: LazyLock<Regex> = crate::pattern!(
        r"(?x) \b(?:def|fn|fun|func|function)\s+(?:\([^)]*\)\s*)?(\w+)
        | ^(?:export\s+|pub\s+)?(?:const|static|let|var)\s+(\w+) | ^(?:[\w.]+\.)?(\w+)\s*=\s
        | ^\s*(?:[\w<>\[\]*]+\s+)*(\w+)\([^;]*\)\s*\{\s*$"
    );
    DEFINITION.captures(line)?.iter().skip(1).flatten().next().map(|name| name.as_str())
}

/// A line, and those that are indented under it.
fn block(lines: &[&str], first: usize) -> Range<usize> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut rest = lines.iter().skip(first);
    let depth = rest.next().map_or(0, |line| indent(line));
    let is_inside =
        |line: &&&str| line.trim().is_empty() || indent(line) > depth || line.trim_start().starts_with([')', '{']);
    first..first + 1 + rest.take_while(is_inside).count()
}

fn docstrings(lines: &[&str]) -> BTreeSet<usize> {
    let (mut inside, mut found) = (false, BTreeSet::new());
    for (at, line) in lines.iter().enumerate() {
        let marks = line.matches("\"\"\"").count();
        if inside || marks > 0 {
            found.insert(at);
        }
        inside ^= marks % 2 == 1;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_lead_from_a_failing_test_to_the_source_and_never_into_tests() {
        let source = "fn outer() {\n    inner()\n}\nfn other() {\n    2\n}\nfn inner() {\n    1\n}\n\
            #[cfg(test)]\nmod tests {\n    fn it_adds() {\n        outer();\n    }\n}\n";
        let sources = Sources::from([("src/lib.rs".parse().unwrap(), source.into())]);
        let found: Vec<_> = lines(&sources, &[], &["it_adds"], "it_adds fails").into_iter().map(|(_, at)| at).collect();
        assert_eq!(found, [0, 1, 6, 7]);
    }
}
