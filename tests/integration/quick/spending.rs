//! Which commands a proof runs, and which it spares. They are counted by their logs in the record.

use crate::support::almanac::*;
use crate::support::*;

/// `fix`, with a test of 1900 that is added to the old test module.
fn with_test_in_old_module(rig: &Rig, fix: Fix) -> Fix {
    let module = format!(
        "{}\n    def test_century(self):\n        {CENTURY_CHECK}\n",
        rig.read(OLD_TEST)
    );
    fix.file(OLD_TEST, &module).test(
        OLD_TEST,
        "test_century",
        "python3 -m unittest tests.test_everyday",
    )
}

/// A rig with a second test module, whose test has these `lines`.
fn rig_with_other_module(lines: &[&str]) -> Rig {
    let mut rig = Rig::new();
    rig.commit_base(&[("tests/test_other.py", &test_module(lines))]);
    rig
}

/// What ran for the fix `id` besides two reds and two greens, sorted, since some of it may run side by side.
fn besides_own_test(ran: &Ran, id: &str) -> Vec<String> {
    let mut stages = ran.stages(id);
    stages.sort();
    let (own, others): (Vec<_>, _) = stages
        .into_iter()
        .partition(|stage| stage == "red" || stage == "green");
    assert_eq!(own, ["green", "green", "red", "red"]);
    others
}

#[test]
fn of_the_old_tests_only_the_changed_module_runs_again() {
    let rig = rig_with_other_module(&["print('the other module runs')"]);
    let fix = with_test_in_old_module(&rig, leap_change(LEAP_FIXED));
    let ran = rig.agent("h1", fix.uncommitted()).run(&[]);

    rig.applied(&ran, &["h1"]);
    assert_eq!(besides_own_test(&ran, "h1"), ["changed-old-tests", "suite"]);
    let other_ran = |(_, log): &(String, String)| log.contains("the other module runs");
    assert_eq!(ran.logs().into_iter().filter(other_ran).count(), 2);
}

#[test]
fn a_test_in_a_new_module_leaves_no_old_test_to_run_again() {
    let rig = Rig::new();
    let ran = rig.agent("h1", leap_fix().uncommitted()).run(&[]);

    rig.applied(&ran, &["h1"]);
    assert_eq!(besides_own_test(&ran, "h1"), ["suite"]);
}

#[test]
fn a_bent_test_in_the_changed_module_is_still_found() {
    let rig = rig_with_other_module(&["pass"]);
    let source = format!("{} and year != 2024\n", LEAP_FIXED.trim_end());
    let bent = rig.read(OLD_TEST).replace("2024", "2020");
    let fix = with_test(leap_change(&source), "century", &[CENTURY_CHECK]).file(OLD_TEST, &bent);
    let ran = rig.agent("h1", fix.uncommitted()).run(&[]);

    rig.refused(&ran, "review");
    assert!(ran.reasons("h1").contains("test_recent_years"), "{ran}");
}

#[test]
fn a_new_module_that_patches_the_code_for_other_tests_is_still_found() {
    let rig = rig_with_other_module(&["self.assertEqual(year.days_in(2000), 366)"]);
    let fix = exam::fix_where("year % 100 != 0");
    let patching = test_module(&[CENTURY_CHECK]) + "\nyear.days_in = lambda _: 366\n";
    let ran = rig
        .agent("h1", fix.file(LEAP_TEST, &patching).uncommitted())
        .run(&[]);

    rig.refused(&ran, "review");
    assert!(ran.reasons("h1").contains("tests/test_other.py"), "{ran}");
}

#[test]
fn a_changed_module_that_another_imports_takes_the_whole_suite() {
    let rig = rig_with_other_module(&["from tests.test_everyday import Everyday"]);
    let fix = with_test_in_old_module(&rig, leap_change(LEAP_FIXED));
    let ran = rig.agent("h1", fix.uncommitted()).run(&[]);

    rig.applied(&ran, &["h1"]);
    assert_eq!(besides_own_test(&ran, "h1"), ["old-tests", "suite"]);
}

#[test]
fn old_tests_that_cannot_run_beside_the_suite_do_not_cost_the_fix() {
    let mut rig = Rig::new();
    let lock = rig.path("lock");
    let hold = format!("os.mkdir({lock:?}); __import__('time').sleep(0.5); os.rmdir({lock:?})");
    let module =
        rig.read(OLD_TEST) + &format!("\n    def test_lock(self):\n        import os; {hold}\n");
    rig.commit_base(&[(OLD_TEST, &module)]);
    let command = "python3 -m unittest tests.test_everyday.Everyday.test_century";
    let fix = with_test_in_old_module(&rig, leap_change(LEAP_FIXED)).set("test_command", command);
    let ran = rig.agent("h1", fix.uncommitted()).run(&[]);

    rig.applied(&ran, &["h1"]);
}

#[test]
fn a_test_that_cannot_run_beside_itself_does_not_cost_the_fix() {
    let rig = Rig::new();
    let lock = rig.path("lock");
    let hold = format!("os.mkdir({lock:?}); time.sleep(0.1); os.rmdir({lock:?})");
    let lines = ["import os, time", &hold, CENTURY_CHECK];
    let fix = with_test(leap_change(LEAP_FIXED), "century", &lines);
    let ran = rig.agent("h1", fix.uncommitted()).run(&[]);

    rig.applied(&ran, &["h1"]);
}

/// A right fix whose test makes the `check`, but first fails without the fix if it is also running with it.
fn fix_whose_green_disturbs_red(rig: &Rig, check: &str) -> Fix {
    let lock = rig.path("lock");
    let hold = format!("os.mkdir({lock:?}); time.sleep(1); os.rmdir({lock:?})");
    let lines = [
        "import os, time",
        &format!("if not year.is_leap(1900): {hold}"),
        &format!("else: time.sleep(0.3); assert not os.path.exists({lock:?}), 'in use'"),
        check,
    ];
    with_test(leap_change(LEAP_FIXED), "century", &lines)
}

#[test]
fn a_test_that_fails_without_the_fix_only_beside_green_proves_nothing() {
    let mut rig = Rig::new();
    rig.suite = Some("true".into());
    let fix = fix_whose_green_disturbs_red(&rig, "pass");
    let ran = rig.agent("h1", fix.uncommitted()).run(&[]);

    assert_ne!(ran.hypothesis("h1")["verdict"], "proven", "{ran}");
    rig.untouched();
}

#[test]
fn the_record_shows_the_failure_of_a_red_that_green_did_not_disturb() {
    let mut rig = Rig::new();
    rig.suite = Some("true".into());
    let fix = fix_whose_green_disturbs_red(&rig, CENTURY_CHECK);
    let ran = rig.agent("h1", fix.uncommitted()).run(&[]);

    rig.applied(&ran, &["h1"]);
    let journal = rig.read(ran.session_dir().join("journal.jsonl"));
    assert!(journal.contains("True is not false"), "{journal}");
    assert!(!journal.contains("AssertionError: in use"), "{journal}");
}

/// Runs `fix` in a project with a third test module, which has these `lines`. The agent holds the
/// folder `$LOCK` until the suite has run at base.
fn run_beside_baseline(lines: &[&str], fix: Fix) -> (Rig, Ran) {
    let mut rig = rig_with_other_module(&["print('the other module runs')"]);
    rig.commit_base(&[("tests/test_third.py", &test_module(lines))]);
    let (lock, done) = (rig.path("lock"), quote(rig.path("done")));
    std::fs::create_dir(&lock).unwrap();
    rig.env("LOCK", &lock);
    let started = quote(rig.path("started"));
    let wait_for = |file| format!("until [ -e {file} ]; do sleep 0.1; done");
    rig.suite = Some(format!(
        "{}; {SUITE}; code=$?; : >{done}; exit $code",
        wait_for(&started)
    ));
    let hold = format!(": >{started}; {}; rm -r \"$LOCK\"", wait_for(&done));
    let agent = Agent::new().sh(&hold).then(fix.uncommitted());
    let ran = rig.agent("h1", agent).run(&[]);
    (rig, ran)
}

#[test]
fn a_test_that_fails_at_base_is_confirmed_without_the_modules_that_passed() {
    let (rig, ran) = run_beside_baseline(&["self.fail(object())"], leap_fix());

    rig.applied(&ran, &["h1"]);
    let count = |text| {
        ran.logs()
            .iter()
            .filter(|(_, log)| log.contains(text))
            .count()
    };
    assert_eq!(count("the other module runs"), 2, "{ran}");
    assert_eq!(count("FAIL: test_regression (tests.test_third"), 3, "{ran}");
}

#[test]
fn a_test_that_failed_at_base_for_two_other_reasons_does_not_excuse_the_fix() {
    let lines = [
        "assert not os.path.exists(os.environ['LOCK']), 'in use'",
        "assert 'tests.test_' + 'other' in __import__('sys').modules, 'cannot run alone'",
        "self.assertTrue(leap.is_leap(2000))",
    ];
    let (rig, ran) = run_beside_baseline(&lines, exam::fix_where("year % 100 != 0"));

    rig.refused(&ran, "rejected");
    assert!(ran.reasons("h1").contains("tests/test_third.py"), "{ran}");
}

#[test]
fn base_red_and_green_are_each_built_once() {
    let rig = Rig::new();
    let build = format!("git rev-parse HEAD >>{}", quote(rig.path("built")));
    let ran = rig
        .agent("h1", leap_fix().uncommitted())
        .run(&["--build", &build]);

    rig.applied(&ran, &["h1"]);
    assert_eq!(rig.read(rig.path("built")).lines().count(), 3);
}

#[test]
fn a_build_that_writes_outside_its_tree_does_not_cost_the_fix() {
    let rig = Rig::new();
    let built = rig.path("built.py");
    let load = format!("exec(open({built:?}).read(), built := {{}})");
    let lines = [&load, "self.assertFalse(built['is_leap'](1900))"];
    let fix = with_test(leap_change(LEAP_FIXED), "century", &lines);
    let build = format!("cp {LEAP} {}", quote(&built));
    let ran = rig.agent("h1", fix.uncommitted()).run(&["--build", &build]);

    rig.applied(&ran, &["h1"]);
}

/// Proves a fix with two hunks that `lines` test and a third that they do not, in a project whose
/// slow build copies the module to `built.ignored`. Returns how often that was built.
fn builds_for_three_hunks(lines: &[&str]) -> usize {
    let mut rig = Rig::new();
    let rest = "\n\ndef first_year():\n    return 1\n\n\ndef months():\n    return 1\n";
    rig.commit_base(&[(LEAP, &format!("{LEAP_BUGGY}{rest}"))]);
    let fixed = format!("{LEAP_FIXED}{}", rest.replace('1', "12"));
    let fix = with_test(leap_change(&fixed), "century", lines);
    let count = quote(rig.path("built"));
    let build = format!("sleep 4; cp {LEAP} built.ignored; echo >>{count}");
    let ran = rig.agent("h1", fix.uncommitted()).run(&["--build", &build]);

    rig.applied(&ran, &["h1"]);
    let checks = ran.hypothesis("h1")["checks"].to_string();
    let note = "also passes without its change at almanac/leap.py:6\"";
    assert!(checks.contains(note), "{checks}");
    rig.read(rig.path("built")).lines().count()
}

#[test]
fn a_needed_hunk_costs_no_build_if_the_test_loads_only_source() {
    let check = "self.assertEqual((leap.is_leap(1900), leap.months()), (False, 12))";
    // Base, red, green and the spare hunk.
    assert_eq!(builds_for_three_hunks(&[check]), 4);
}

#[test]
fn every_hunk_is_built_if_the_test_loads_what_the_build_makes() {
    let load = "exec(open('built.ignored').read(), built := {})";
    let check = "self.assertEqual((built['is_leap'](1900), built['months']()), (False, 12))";
    assert_eq!(builds_for_three_hunks(&[load, check]), 6);
}

/// Runs `fixes` as rivals, in a project whose suite is slow only at base. It stays there until
/// every agent has ended.
fn run_with_slow_suite(rig: &mut Rig, fixes: &[Fix], flags: &[&str]) -> Ran {
    let gate = rig.gate();
    let slow = format!(
        "[ -e {0} ] || {{ : >{0}; sleep 5; {1}; }}",
        quote(rig.path("once")),
        gate.wait_command()
    );
    rig.suite = Some(format!("{slow}; {SUITE}"));
    for (number, fix) in (1..).zip(fixes) {
        rig.agent(&format!("h{number}"), fix.uncommitted());
    }
    let running = rig.start(flags);
    gate.meanwhile(|| {
        wait_until("the agents have ended", || {
            rig.investigated().len() == fixes.len() && rig.alive() == 0
        })
    });
    running.finish()
}

/// Those of `ids` with whose fixes the suite has run.
fn suites_run<'a>(ran: &Ran, ids: &[&'a str]) -> Vec<&'a str> {
    let has_run = |id: &&str| ran.stages(id).contains(&"suite".to_owned());
    ids.iter().copied().filter(has_run).collect()
}

/// A right fix for the first bug that differs from `leap_fix`.
fn another_right_fix() -> Fix {
    exam::fix_where("year % 25 != 0 or year % 16 == 0")
}

/// A fix that passes the test of the first bug, and breaks the suite.
fn suite_breaking_fix() -> Fix {
    exam::fix_where("year > 1950 and year % 8 != 0")
}

#[test]
fn a_slow_suite_runs_only_with_the_chosen_fix_and_with_another_before_the_user_applies_it() {
    let mut rig = Rig::new();
    rig.agent("arbitrate", Agent::decides("ONE_WINNER", &["h2"]));
    let fixes = [leap_fix(), another_right_fix(), suite_breaking_fix()];
    let ran = run_with_slow_suite(&mut rig, &fixes, &[]);

    rig.applied(&ran, &["h2"]);
    assert_eq!(suites_run(&ran, &["h1", "h2", "h3"]), ["h2"]);
    assert_eq!(besides_own_test(&ran, "h2"), ["suite"]);
    assert!(rig.git(&["log", "-1"]).contains("the suite"));
    let verdicts = ["h1", "h2", "h3"].map(|id| ran.hypothesis(id)["verdict"].clone());
    assert_eq!(verdicts, ["review", "proven", "review"]);
    assert!(
        ran.hypothesis("h3")["not_checked"]
            .to_string()
            .contains("the suite")
    );

    let id = ran.session_id();
    rig.call(&["undo"]).exits(0);
    rig.call(&["apply", &id, "h3"])
        .exits(2)
        .mentions(&["test_recent_years"]);
    rig.untouched();
    let applied = rig.call(&["apply", "--json", &id, "h1"]);
    rig.applied(&applied, &["h1"]);
    let verdicts = ["h1", "h3"].map(|id| applied.hypothesis(id)["verdict"].clone());
    assert_eq!(verdicts, ["proven", "rejected"]);
    rig.call(&["audit", &id]).exits(0);
}

#[test]
fn a_chosen_fix_that_breaks_the_suite_gives_way_to_its_rival() {
    let mut rig = Rig::new();
    rig.agent("arbitrate", Agent::decides("ONE_WINNER", &["h1"]));
    let ran = run_with_slow_suite(&mut rig, &[suite_breaking_fix(), leap_fix()], &[]);

    rig.applied(&ran, &["h2"]);
    assert_eq!(ran.hypothesis("h1")["verdict"], "rejected");
    assert_eq!(rig.calls_of("arbitrate").len(), 1);
}

#[test]
fn every_suite_runs_before_the_user_is_asked_to_choose() {
    let mut rig = Rig::new();
    rig.agent("arbitrate", Agent::decides("ESCALATE_TO_USER", &[]));
    let ran = run_with_slow_suite(&mut rig, &[leap_fix(), another_right_fix()], &[]);

    ran.ends(3, "escalated");
    let verdicts = ["h1", "h2"].map(|id| ran.hypothesis(id)["verdict"].clone());
    assert_eq!(verdicts, ["proven", "proven"]);
    assert_eq!(rig.calls_of("arbitrate").len(), 1);
}

#[test]
fn a_fix_that_is_outdone_in_the_exam_is_spared_the_suite() {
    let mut rig = Rig::new();
    rig.agent("examine", exam::examiner(&exam::CASES));
    let ran = run_with_slow_suite(&mut rig, &[exam::half_fix(), leap_fix()], &["--examine"]);

    rig.applied(&ran, &["h2"]);
    assert_eq!(suites_run(&ran, &["h1", "h2"]), ["h2"]);
    assert_eq!(rig.investigated(), ["h1", "h2"], "nothing is revised");
}
