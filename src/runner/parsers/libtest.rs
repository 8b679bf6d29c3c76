//! Reading the text of `cargo test`: libtest's lines, under Cargo's headings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::{ResultParser, RunContext};
use crate::model::testing::{TestId, TestResult};
use crate::process::{ExecEnv, read_text};
use crate::runner::hooks::Hook;
use crate::runner::layout::rust_file;
use crate::runner::tally::{Budget, Tally};

/// The parser for `cargo test`.
#[derive(Default)]
pub struct Libtest {
    heading: Heading,
    /// The test binary that is running, from its `running 3 tests` to its `test result:`.
    open: Option<BinaryRun>,
    /// How many runs that a test started, and whose output it shows, are open.
    nested: usize,
    finished: Vec<BinaryRun>,
    /// Whether the output was cut off or does not add up.
    incomplete: bool,
    budget: Budget,
}

/// Cargo's line before a test binary's output, which says what is run.
#[derive(Clone, Default)]
struct Heading {
    /// The crate's root file, as a path from its package's folder.
    source: String,
    binary: String,
}

/// What one test binary has printed so far.
#[derive(Default)]
struct BinaryRun {
    heading: Heading,
    /// Each test's result. It is `None` where the test's own output came between its name and its
    /// verdict.
    tests: BTreeMap<String, Option<TestResult>>,
    /// The other results of tests that ran more than once, as one does that gets `#[test]` from
    /// both its author and a macro. The summary counts these too.
    repeats: Vec<Option<TestResult>>,
    /// The test whose captured output is being shown.
    shown_test: Option<String>,
    /// Whether the results are over, and the failures are being shown or listed.
    in_failure_report: bool,
}

impl ResultParser for Libtest {
    fn hook(&self, _folder: &Path, _exec_env: &ExecEnv) -> Hook {
        Hook {
            variables: vec![("CARGO_TERM_QUIET", Some("false".into()))],
            shims: vec![("cargo", include_str!("../hooks/cargo.sh"))],
            ..Hook::default()
        }
    }

    fn runner_without_results(&self, run: &RunContext, tally: &Tally) -> Option<&'static str> {
        (tally.has_load_errors() && !cargo_folders(run).is_empty()).then_some("cargo test")
    }

    fn is_open(&self) -> bool {
        self.open.is_some()
    }

    fn line(&mut self, line: &str) {
        let count = line
            .strip_prefix("running ")
            .and_then(|rest| rest.trim_end_matches('s').strip_suffix(" test"));
        let starts = count.is_some_and(|count| count.parse::<usize>().is_ok());
        let ends = line.starts_with("test result: ");
        let died = line.starts_with("error: test failed, to rerun")
            || line.starts_with("error: doctest failed");
        let Some(binary_run) = &mut self.open else {
            self.incomplete |= ends;
            if starts {
                self.open = Some(BinaryRun {
                    heading: self.heading.clone(),
                    ..BinaryRun::default()
                });
            } else if let Some(heading) = Heading::of(line) {
                self.heading = heading;
            }
            return;
        };
        if starts {
            self.nested += 1;
        } else if self.nested > 0 {
            self.nested -= usize::from(ends);
        } else if ends || died && !binary_run.in_failure_report {
            self.incomplete |= !binary_run.check_summary(line);
            if self
                .budget
                .take(binary_run.heading.source.len() + binary_run.heading.binary.len())
            {
                self.finished.extend(self.open.take());
            }
            self.open = None;
        } else {
            binary_run.line(line, &mut self.budget);
        }
    }

    fn finish(&mut self, run: &RunContext, tally: &mut Tally) {
        let folders = &[cargo_folders(run), vec![run.folder.clone()]].concat();
        let incomplete = self.incomplete || self.open.is_some() || self.budget.is_spent();
        self.finished.extend(self.open.take());
        if incomplete || !self.finished.is_empty() {
            tally.recognise("cargo test");
        }
        if incomplete {
            tally.mark_incomplete();
        }
        for binary_run in self.finished.drain(..) {
            let crate_root = binary_run.heading.crate_root(folders);
            for (name, result) in binary_run.tests {
                match (result, doc_test(&name)) {
                    (None, _) => {}
                    (Some(TestResult::Failed(why)), Some(_))
                        if why.contains("Couldn't compile the test") =>
                    {
                        tally.load_error(&why);
                    }
                    (Some(result), Some((file, item))) => {
                        tally.record(
                            locate(file, folders.iter()),
                            &format!("{item}{}", TestId::DOCTEST_ENDING),
                            result,
                        );
                    }
                    (Some(result), None) => {
                        tally.record(rust_file(&crate_root, &name), &name, result)
                    }
                }
            }
        }
    }
}

/// The folders in which the shim saw `cargo test` start.
fn cargo_folders(run: &RunContext) -> Vec<PathBuf> {
    let noted = read_text(&run.hook_folder.join("cargo-folders")).unwrap_or_default();
    let mut folders: Vec<_> = noted.lines().map(PathBuf::from).collect();
    folders.dedup();
    folders
}

impl BinaryRun {
    fn line(&mut self, line: &str, budget: &mut Budget) {
        if line == "failures:" || line == "successes:" {
            self.in_failure_report = true;
            self.shown_test = None;
        } else if !self.in_failure_report {
            if let Some((name, result)) = verdict(line).filter(|(name, _)| budget.take(name.len()))
            {
                if matches!(self.tests.get(name), Some(Some(TestResult::Failed(_)))) {
                    self.repeats.push(result);
                } else {
                    self.repeats.extend(self.tests.insert(name.into(), result));
                }
            }
        } else if let Some(name) = line
            .strip_prefix("---- ")
            .and_then(|rest| rest.strip_suffix(" stdout ----"))
        {
            self.shown_test = Some(name.into());
        } else if let Some(name) = &self.shown_test {
            if let Some(Some(TestResult::Failed(why))) = self.tests.get_mut(name) {
                // What the test printed before it panicked matters less than the panic.
                if line.starts_with("thread '") && !why.starts_with("thread '") {
                    why.clear();
                }
                budget.append(why, line);
                if line.ends_with("Couldn't compile the test.") {
                    why.insert_str(0, "Couldn't compile the test.\n");
                }
            }
        } else if let Some(unsettled @ None) = self.tests.get_mut(line.trim_start()) {
            *unsettled = Some(TestResult::Failed(String::new()));
        }
    }

    /// Checks that the tests which were read add up to the summary. If they do, each one with no
    /// result yet is marked as passed.
    fn check_summary(&mut self, summary: &str) -> bool {
        static COUNTS: LazyLock<Regex> =
            crate::pattern!(r"(\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured");
        let Some(counts) = COUNTS.captures(summary) else {
            return false;
        };
        let [passed, failed, ignored, measured] = counts
            .extract()
            .1
            .map(|count| count.parse::<u64>().unwrap_or(0));
        let runs = || self.tests.values().chain(&self.repeats);
        let seen =
            |kind: fn(&TestResult) -> bool| runs().flatten().filter(|it| kind(it)).count() as u64;
        let agrees = seen(|result| matches!(result, TestResult::Failed(_))) == failed
            && seen(|result| *result == TestResult::Skipped) == ignored
            && (runs().count() as u64).checked_sub(failed.saturating_add(ignored))
                == passed.checked_add(measured);
        for result in self
            .tests
            .values_mut()
            .filter(|result| agrees && result.is_none())
        {
            *result = Some(TestResult::Passed);
        }
        agrees
    }
}

/// Reads the name and result in a line such as `test a::b ... ok`. Output that is not captured may
/// come before and after the name.
fn verdict(line: &str) -> Option<(&str, Option<TestResult>)> {
    let (start, rest) = line.split_once(" ...")?;
    let name = start
        .strip_prefix("test ")
        .or_else(|| Some(start.rsplit_once("test ")?.1))?;
    let modes = [" - should panic", " - compile fail", " - compile"];
    let name = modes
        .into_iter()
        .find_map(|mode| name.strip_suffix(mode))
        .unwrap_or(name);
    let result = match rest.trim_start() {
        "ok" => Some(TestResult::Passed),
        "FAILED" => Some(TestResult::Failed(String::new())),
        rest if rest == "ignored" || rest.starts_with("ignored, ") => Some(TestResult::Skipped),
        _ => None,
    };
    Some((name, result))
}

/// Reads the file and the item in a doctest's name, such as `src/lib.rs - add (line 3)`.
fn doc_test(name: &str) -> Option<(&str, &str)> {
    name.rsplit_once("(line ")?
        .0
        .split_once(" - ")
        .map(|(file, item)| (file, item.trim_end()))
}

impl Heading {
    /// Reads a line such as `Running unittests src/lib.rs (target/debug/deps/shop-1f2e)`, or the
    /// bare binary that `cargo test -v` prints.
    fn of(line: &str) -> Option<Self> {
        let rest = line.trim_start().strip_prefix("Running ")?;
        let (source, binary) = match rest.strip_prefix('`') {
            Some(command) => (
                "",
                command
                    .split(" -")
                    .next()?
                    .split('`')
                    .next()?
                    .trim_matches('\''),
            ),
            None => rest
                .trim_start_matches("unittests ")
                .strip_suffix(')')?
                .split_once(" (")?,
        };
        Some(Self {
            source: source.into(),
            binary: binary.into(),
        })
    }

    /// Finds the crate's root file. Two packages may each have a `tests/api.rs`, so the list of
    /// sources beside the binary decides.
    fn crate_root(&self, folders: &[PathBuf]) -> PathBuf {
        let listed = folders.iter().find_map(|folder| {
            let list = folder.join(&self.binary).with_extension("d");
            let text = read_text(&list).unwrap_or_default();
            let sources = text
                .lines()
                .find_map(|line| line.split_once(": "))?
                .1
                .replace("\\ ", "\0");
            let source = sources.split(' ').next()?.replace('\0', " ");
            Some(locate(&source, [&list, folder].into_iter()))
        });
        listed.unwrap_or_else(|| locate(&self.source, folders.iter()))
    }
}

/// Finds a file that Cargo gave from the workspace's root, which is at or above one of `starts`.
fn locate<'a>(file: &str, starts: impl Iterator<Item = &'a PathBuf>) -> PathBuf {
    let above = starts
        .flat_map(|start| start.ancestors())
        .filter(|folder| folder.join("Cargo.toml").is_file());
    above
        .map(|folder| folder.join(file))
        .find(|path| path.is_file())
        .unwrap_or_else(|| Path::new(file).into())
}
