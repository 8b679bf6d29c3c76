//! Comparing runs of a suite or a linter: is the fix worse than what it was made on?

use crate::model::testing::{TestId, TestRun};
use crate::model::{Check, Finding, RepoPath, text};

/// Compares the suite on a fix with its run `before`. Tests in `test_files` may be renamed or removed: running the
/// old tests judges that.
pub fn compare(suite: &str, before: &TestRun, after: &TestRun, test_files: &[RepoPath]) -> Finding {
    let may_go = |test: &TestId| match test.file.as_str() {
        "" => !test_files.is_empty(),
        file => test_files.iter().any(|edited| edited.is_within(file)),
    };
    let broken: Vec<_> = before.passes().filter(|test| after.failed(test)).collect();
    let gone: Vec<_> =
        before.passes().filter(|test| !after.passed(test) && !after.failed(test) && !may_go(test)).collect();
    let new: Vec<_> = after.failures().filter(|test| !before.failed(test)).collect();
    let informative = before.runner.is_some() && !before.results.is_empty();
    let finding = if !broken.is_empty() {
        Check::Suite.rejected(format!("the fix breaks tests that passed before: {}", text::some_of(broken)))
    } else if before.complete
        && (!after.complete || after.ended.abrupt() && !before.ended.abrupt())
        && (informative || before.ended.success())
    {
        Check::Suite.rejected(format!("with the fix, the suite `{suite}` does not run to its end: it {}", after.ended))
    } else if !gone.is_empty() {
        Check::Suite.rejected(format!("tests that passed before no longer run: {}", text::some_of(gone)))
    } else if !informative && before.ended.success() && !after.ended.success() {
        Check::Suite.rejected(format!("the suite `{suite}` passed before, and with the fix it {}", after.ended))
    } else if after.is_green() {
        let count = after.passes().count();
        let detail = if count == 0 { "by its exit code".into() } else { text::count(count, "test") };
        return Check::Suite.passed(format!("the suite `{suite}` passes ({detail})"));
    } else if before.results.is_empty() && after.results.is_empty() && is_empty(before) && is_empty(after) {
        return Check::Suite.note(format!("the suite `{suite}` has no tests"));
    } else if !informative || !after.complete {
        Check::Suite.review(format!(
            "the suite `{suite}` is red with and without the fix, and its results cannot be compared test by test"
        ))
    } else if !new.is_empty() {
        Check::Suite.review(format!("with the fix, tests fail that did not run before: {}", text::some_of(new)))
    } else if after.load_errors.len() > before.load_errors.len() || before.ended.success() && !after.ended.success() {
        Check::Suite.review(format!("no old test fails, but with the fix the suite `{suite}` {}", after.ended))
    } else {
        let (passed, failed) = (after.passes().count(), after.failures().count());
        return Check::Suite
            .passed(format!("the suite `{suite}` is no worse: {passed} pass, and {failed} fail as before"));
    };
    finding.showing(&after.output)
}

/// Whether a known runner looked and found nothing to run.
fn is_empty(run: &TestRun) -> bool {
    run.runner.is_some() && run.complete && run.load_errors.is_empty() && !run.ended.abrupt()
}

/// Judges `restored`, the suite on the source part alone: with base's tests and runner settings.
pub fn compare_old_tests(before: &TestRun, after: &TestRun, restored: &TestRun) -> Vec<Finding> {
    let broken: Vec<_> = before.passes().filter(|test| !restored.passed(test)).collect();
    let gone: Vec<_> = before.passes().filter(|test| !after.passed(test)).collect();
    let why = "the fix rewrites old tests or runner settings; as they were";
    if !broken.is_empty() {
        vec![Check::OldTests.review(format!("{why}, these fail: {}", text::some_of(broken))).showing(&restored.output)]
    } else if before.results.is_empty()
        && before.runner.is_none()
        && (before.ended.success() || after.ended.success())
        && !restored.ended.success()
    {
        vec![Check::OldTests.review(format!("{why}, the suite {}", restored.ended)).showing(&restored.output)]
    } else {
        let text =
            format!("the fix renames, skips or removes old tests, which would still pass: {}", text::some_of(&gone));
        let passed = Check::OldTests.passed("the tests that passed at base still pass as they were written there");
        [passed].into_iter().chain((!gone.is_empty()).then(|| Check::OldTests.note(text))).collect()
    }
}

/// A linter that already fails is worse if it has more to say about the changed files.
pub fn compare_lint(lint: &str, before: &TestRun, after: &TestRun, files: &[RepoPath]) -> Finding {
    let complaints =
        |run: &TestRun| run.output.lines().filter(|line| files.iter().any(|it| line.contains(it.as_str()))).count();
    if after.ended.success() {
        Check::Lint.passed(format!("the lint check `{lint}` passes"))
    } else if before.ended.success() || complaints(after) > complaints(before) {
        Check::Lint.rejected(format!("the fix makes the lint check `{lint}` worse")).showing(&after.output)
    } else {
        Check::Lint.note(format!("the lint check `{lint}` fails with and without the fix"))
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::Verdict;
    use crate::model::testing::{Ended, TestResult};

    /// From `a:P b:F c:S`, each test in a file of its own name.
    pub fn run(results: &str) -> TestRun {
        let result = |(name, letter): (&str, &str)| {
            let result = match letter {
                "P" => TestResult::Passed,
                "S" => TestResult::Skipped,
                _ => TestResult::Failed("assertion failed".into()),
            };
            (TestId { file: name.into(), name: name.into() }, result)
        };
        let ended = Ended::Code(results.contains(":F").into());
        let results = results.split_whitespace().filter_map(|test| test.split_once(':')).map(result).collect();
        TestRun { runner: Some("pytest"), results, ..TestRun::opaque(ended, String::new()) }
    }

    pub fn any_run() -> impl Strategy<Value = TestRun> {
        ("([a-c]:[PFS] ){0,3}", any::<bool>()).prop_map(|(results, complete)| TestRun { complete, ..run(&results) })
    }

    #[test]
    fn an_old_test_may_go_only_from_a_file_that_the_fix_edits() {
        let verdict = |edited: &str| compare("s", &run("a:P b:P"), &run("a:P"), &[edited.parse().unwrap()]).verdict();
        assert_eq!((verdict("a"), verdict("b")), (Verdict::Rejected, Verdict::Proven));
    }

    #[test]
    fn a_red_suite_with_no_results_needs_a_pass_or_a_person() {
        let exit = |code| TestRun::opaque(Ended::Code(code), String::new());
        let verdict = |before, after| compare("s", &exit(before), &exit(after), &[]).verdict();
        assert_eq!(
            [verdict(1, 0), verdict(1, 1), verdict(0, 1)],
            [Verdict::Proven, Verdict::Review, Verdict::Rejected]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_suite_is_accepted_only_if_it_was_read_whole_and_keeps_every_pass(before in any_run(), after in any_run()) {
            if compare("s", &before, &after, &[]).verdict() == Verdict::Proven {
                prop_assert!(after.complete && before.passes().all(|test| after.passed(test)));
                prop_assert!(after.failures().all(|test| before.failed(test)));
            }
        }
    }
}
