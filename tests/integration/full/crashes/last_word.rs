//! Kills in the middle of a revision, a rejection, a second round, a recheck and a branch.

use super::*;

/// Runs `commands` in order, killing whichever writes the journal's `entry`, and then `resume`.
/// An empty command stands for `pdebug run` with `flags`.
fn play(rig: &Rig, flags: &[&str], commands: &[&[&str]], entry: usize) {
    for (number, command) in commands.iter().enumerate() {
        let pdebug = match command {
            [] => rig.pdebug_run(flags),
            args => rig.pdebug(args),
        };
        let pdebug = pdebug.env("LD_PRELOAD", &*KILLER);
        let ran = pdebug.env("KILL_AT_ENTRY", entry.to_string()).finish();
        if ran.code != KILLED {
            continue;
        }
        let last = &journal(rig)[entry - 1]["type"];
        println!("killed after {last}");
        if last != "finished" && commands.get(number + 1) != Some(&&["resume"][..]) {
            rig.call(&["resume", &id(rig)]);
        }
    }
}

/// Plays `commands` once for each entry from the first of type `from`, and expects the checkout,
/// the branches and the result of an undisturbed play. Returns the rig of that one.
fn sweep(make: impl Fn() -> Rig, flags: &[&str], commands: &[&[&str]], from: &str) -> Rig {
    let played = |entry| {
        let rig = make();
        play(&rig, flags, commands, entry);
        rig
    };
    let result = |rig: &Rig| {
        let shown = rig.call(&["show", "--json"]).json();
        let fields = ["outcome", "applied", "branch", "rounds"].map(|name| shown[name].clone());
        let branches = rig.git(&["branch", "--format=%(refname) %(tree)"]);
        (fields, checkout(rig), branches, rig.investigated().len())
    };
    let whole = played(0);
    let entries = journal(&whole);
    let first = entries.iter().position(|event| event["type"] == from);
    for entry in first.unwrap() + 1..=entries.len() {
        let rig = played(entry);
        assert_eq!(result(&rig), result(&whole));
        // A kill after the last entry of a command leaves only the sealing to be done.
        rig.call(&["clean"]).exits(0);
        nothing_is_left(&rig);
    }
    whole
}

#[test]
#[ignore = "slow: run with `scripts/test -- --ignored`"]
fn on_linux_a_revision_a_rejection_and_a_second_round_survive_a_kill_after_any_entry() {
    let make = || {
        let rig = quick();
        let first = exam::revised(
            quick_fix("false").uncommitted(),
            quick_fix("true").uncommitted(),
        );
        let second = quick_fix("true").file(LEAP, almanac::LEAP_JULIAN);
        // A script for h2 at the start would make it a hypothesis of the first round.
        let script_h2 = Agent::new().sh(r#"cp "$rig/agents/second" "$rig/agents/h2""#);
        rig.agent("h1", script_h2.then(first))
            .agent("second", second.uncommitted());
        rig
    };
    let commands: [&[&str]; 3] = [&[], &["reject", "h1", "--why", "No."], &["resume"]];

    let whole = sweep(make, &["--revisions", "1"], &commands, "revision_started");

    assert_eq!(whole.investigated(), ["h1", "h1", "h2"]);
    assert_eq!(whole.read(LEAP), almanac::LEAP_JULIAN);
}

#[test]
fn on_linux_a_recheck_and_its_branch_survive_a_kill_after_any_entry() {
    let commands: [&[&str]; 2] = [&[], &["resume", "--recheck", "--lint", "true"]];
    let lint = format!("! grep -q 400 {LEAP}");

    let whole = sweep(
        quick,
        &["--branch", "new", "--lint", &lint],
        &commands,
        "recheck_started",
    );

    assert_eq!(whole.git(&["rev-parse", "new^"]), whole.head());
}
