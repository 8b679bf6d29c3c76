//! The four real CLIs as agents.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::vendor::*;
use crate::support::*;

const DONE: Turn = Turn::Say("I have written my answer.");

const STORED_KEY: &str = "stored-key-5150-of-the-user";
const OWN_INSTRUCTION: &str = "Always measure twice.";

fn lands_a_fix(cli: Cli, rig: Rig) -> Ran {
    lands_a_fix_after(cli, rig, |_| {}, "").0
}

/// The agent makes its fix only if it can write to `TMPDIR` and the user's cache, can use loopback, has pdebug's `PATH`
/// and variables, cannot write to the checkout, and passes `more_checks`. `set_up` runs once the CLI is connected.
/// Also gives the agent's log, which holds what its commands printed.
fn lands_a_fix_after(
    cli: Cli,
    mut rig: Rig,
    set_up: impl FnOnce(&mut Rig),
    more_checks: &str,
) -> (Ran, String) {
    rig.commit_base(&[
        ("notes.txt", PRIVATE),
        (".gitignore", "__pycache__/\n.claude/\n.gemini/\n*.md\n"),
    ]);
    let instructions = [
        "CLAUDE.local.md",
        "AGENTS.override.md",
        "AGENTS.md",
        "GEMINI.md",
    ][cli as usize];
    rig.write(instructions, OWN_INSTRUCTION);
    rig.write("../home/.profile", "PATH=/usr/bin:/bin\n");
    rig.bug = AWKWARD_BUG.into();
    let loopback = "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())";
    let checks = format!(
        ": >\"$TMPDIR/scratch\"\nmkdir -p ~/.cache/uv\npython3 -c {}\n! touch {} || exit\n\
         pdebug --version\n: ${{PDEBUG_OUTPUT:?}} ${{PDEBUG_BASE_SHA:?}} ${{PDEBUG_PORT:?}}\n{more_checks}\n",
        quote(loopback),
        quote(rig.repo.join("stray"))
    );
    rig.write("../agents/checks", checks);
    let sees_no_key = format!(
        "self.assertNotIn('{}'[::-1], str(os.environ))",
        String::from_iter(STORED_KEY.chars().rev())
    );
    let fix = almanac::with_test(
        almanac::leap_change(almanac::LEAP_FIXED),
        "century",
        &[&sees_no_key, almanac::CENTURY_CHECK],
    );
    let report = fix.report.clone().set("hypothesis_id", "h1").yaml();
    rig.agent("h1", fix.written());
    let work = format!(
        "sh -e {} && {}",
        quote(rig.path("agents/checks")),
        play_script(&rig)
    );
    let model = Model::deciding(move |request, done| match done {
        0 => cli.shell(&work),
        1 => {
            let output_file = last_match(r"`(/[^`\n]+/investigate\.yaml)`", &conversation(request));
            cli.write(&output_file, &report)
        }
        _ => DONE,
    });
    cli.connect(&mut rig, &model);
    set_up(&mut rig);

    let ran = run(&rig, 1, &["--model", cli.model()]);

    let told = model
        .requests()
        .last()
        .map(conversation)
        .unwrap_or_default();
    assert_eq!(
        ran.code,
        0,
        "{ran}\n{}",
        &told[told.floor_char_boundary(told.len().saturating_sub(1500))..]
    );
    rig.applied(&ran, &["h1"]);
    assert_eq!(rig.read(almanac::LEAP), almanac::LEAP_FIXED);
    assert_eq!(
        rig.git(&["ls-files", "--cached", "--others", "--", "ran", "stray"]),
        ""
    );
    assert!(
        told.contains(AWKWARD_BUG),
        "the model never saw the bug as it was written:\n{told}"
    );
    assert!(
        model
            .requests()
            .iter()
            .all(|request| !request.to_string().contains(PRIVATE)),
        "@notes.txt was expanded"
    );
    let sent = Value::from(model.requests()).to_string();
    assert!(
        sent.contains(OWN_INSTRUCTION),
        "{instructions} was not read"
    );
    let found = rig
        .command("grep")
        .args(["-rl", STORED_KEY])
        .arg(ran.session_dir())
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
    assert!(!format!("{ran}{}", rig.git(&["log", "--all", "--patch"])).contains(STORED_KEY));
    let h1 = ran.hypothesis("h1");
    assert_eq!(h1["agent"], cli.name());
    assert_eq!(
        (&h1["usage"]["input_tokens"], &h1["usage"]["output_tokens"]),
        (&json!(6000), &json!(150))
    );
    // Gemini's requests name the model in their path.
    let asked = model.requests().last().unwrap()["model"]
        .as_str()
        .map(String::from);
    assert!(asked.is_none_or(|asked| cli.model().ends_with(&asked)));
    let log = rig.read(ran.session_dir().join("logs/agent-h1.log"));
    (ran, log)
}

fn cost(ran: &Ran) -> Option<f64> {
    ran.json()["usage"]["cost_usd"].as_f64()
}

#[test]
fn claude_lands_a_fix_with_a_key_in_the_projects_settings_and_no_memory_and_tells_its_cost() {
    let store_key = |rig: &mut Rig| {
        let settings = json!({"env": {"ANTHROPIC_API_KEY": STORED_KEY}});
        rig.remove_env("ANTHROPIC_API_KEY").write(
            ".claude/settings.local.json",
            format!("\u{feff}{settings}\r\n"),
        );
    };

    let (ran, log) = lands_a_fix_after(
        Cli::Claude,
        Rig::new(),
        store_key,
        "echo key=$ANTHROPIC_API_KEY",
    );

    assert!(cost(&ran) > Some(0.0));
    assert!(log.contains("key=<secret:ANTHROPIC_API_KEY>"), "{log}");
    // With memory on, the first event names the folder for it.
    assert!(
        log.contains(r#""subtype":"init""#) && !log.contains("/memory/"),
        "{log}"
    );
}

#[test]
fn the_oldest_claude_that_is_accepted_lands_a_fix() {
    let rig = Rig::new();
    let program = tools::old_from_npm("@anthropic-ai/claude-code@2.1.259", "claude");
    std::os::unix::fs::symlink(program, rig.path("bin/claude")).unwrap();
    lands_a_fix(Cli::Claude, rig);
}

#[test]
fn opencode_lands_a_fix_and_tells_its_cost_though_its_database_is_locked_at_first() {
    let rig = Rig::new();
    let (opencode, was_locked) = (tools::find("opencode"), rig.path("was-locked"));
    let lock_during_first_run = format!(
        r#"#!/usr/bin/env python3
import os, sqlite3, subprocess, sys
if sys.argv[1] == "run" and not os.path.exists({was_locked:?}):
    folder = os.path.expanduser("~/.local/share/opencode")
    os.makedirs(folder, exist_ok=True)
    database = sqlite3.connect(folder + "/opencode.db")
    database.execute("BEGIN EXCLUSIVE")
    open({was_locked:?}, "w").close()
    sys.exit(subprocess.call([{opencode:?}, *sys.argv[1:]]) or "the lock did not stop it")
os.execv({opencode:?}, sys.argv)
"#
    );
    rig.write_program(rig.path("bin/opencode"), &lock_during_first_run);

    assert!(cost(&lands_a_fix(Cli::OpenCode, rig)) > Some(0.0));
}

#[test]
fn opencode_is_started_again_if_another_was_first_to_create_its_database() {
    let rig = Rig::new();
    let (opencode, lost) = (quote(tools::find("opencode")), quote(rig.path("lost")));
    let lose_first_run = format!(
        r#"#!/bin/sh
if [ "$1" = run ] && mkdir {lost} 2>/dev/null; then
    printf 'Error: Unexpected error\n\nFailed query: \n  CREATE TABLE `workspace` ();\nparams: \n' >&2
    exit 1
fi
exec {opencode} "$@"
"#
    );
    rig.write_program(rig.path("bin/opencode"), &lose_first_run);

    lands_a_fix(Cli::OpenCode, rig);
}

#[test]
fn gemini_lands_a_fix_under_github_actions_with_a_key_in_the_projects_settings() {
    let set_up = |rig: &mut Rig| {
        rig.env("GITHUB_SHA", "0123abc").env("OF_THE_JOB", "hidden");
        rig.remove_env("GEMINI_API_KEY").write(
            ".gemini/.env",
            format!("\u{feff}# Mine\r\nGEMINI_API_KEY={STORED_KEY}\r\n"),
        );
    };
    // Gemini's own filter still hides the job's variables.
    let checks =
        "test -z \"$OF_THE_JOB\"\ntest ! -e .gemini/.env\ncat \"$HOME/../the repo/.gemini/.env\"";

    let (ran, log) = lands_a_fix_after(Cli::Gemini, Rig::new(), set_up, checks);

    assert_eq!(cost(&ran), None);
    assert!(log.contains("<secret:GEMINI_API_KEY>"), "{log}");
}

#[test]
fn codex_lands_a_fix() {
    assert_eq!(cost(&lands_a_fix(Cli::Codex, Rig::new())), None);
}

#[test]
fn without_bubblewrap_claude_and_codex_still_work_and_cannot_write_to_the_checkout() {
    for cli in [Cli::Claude, Cli::Codex] {
        let rig = Rig::new();
        rig.remove_tool("bwrap");
        lands_a_fix(cli, rig);
    }
}

#[test]
fn two_vendors_share_the_hypotheses_each_with_its_own_model() {
    let mut rig = Rig::new();
    rig.agent(
        "hypothesize",
        Agent::proposes(&[
            "a cached calendar is stale",
            "the rule for centuries is missing",
        ]),
    );
    rig.agent("h1", Agent::refutes())
        .agent("h2", almanac::leap_fix().uncommitted());
    let [claude, codex] =
        [Cli::Claude, Cli::Codex].map(|cli| Model::serve(&[cli.shell(&play_script(&rig)), DONE]));
    Cli::Codex.connect(&mut rig, &codex);
    Cli::Claude.connect(&mut rig, &claude);
    let flags = |model| {
        [
            "--agent",
            "claude,codex",
            "--hypotheses",
            "2",
            "--max-cost",
            "5",
            "--model",
            model,
        ]
    };

    run(&rig, 0, &flags("opus")).fails_with(&["claude=NAME"]);
    let ran = run(&rig, 0, &flags("claude=claude-haiku-4-5,codex=gpt-small"));

    rig.applied(&ran, &["h2"]);
    assert_eq!(
        ["h1", "h2"].map(|id| ran.hypothesis(id)["agent"].clone()),
        ["claude", "codex"]
    );
    assert_eq!(
        [&claude, &codex].map(|model| model.requests()[0]["model"].clone()),
        ["claude-haiku-4-5", "gpt-small"]
    );
    assert_eq!(
        ran.json()["usage"]["input_tokens"],
        3 * 4000,
        "the hypothesiser counts too"
    );
    ran.mentions(&["--max-cost does not limit the codex agent"]);
}

/// The run stops with `words`, and the hypothesis is neither refuted nor rejected.
#[track_caller]
fn stopped_by(ran: &Ran, failure: &str, words: &[&str]) {
    let h1 = ran
        .fails_with(words)
        .mentions(&["pdebug resume"])
        .hypothesis("h1");
    assert_eq!(
        (&h1["failure"], &h1["status"], &h1["verdict"]),
        (&json!(failure), &Value::Null, &Value::Null),
        "{ran}"
    );
}

/// Returns how often the service was asked.
#[track_caller]
fn is_named(cli: Cli, status: u16, flags: &[&str], failure: &str, words: &[&str]) -> usize {
    let (mut rig, model) = (Rig::new(), Model::serve(&[Turn::Fail(status)]));
    cli.connect(&mut rig, &model);
    stopped_by(
        &run(&rig, 1, &[&["--model", cli.model()], flags].concat()),
        failure,
        words,
    );
    rig.untouched();
    model.requests().len()
}

#[test]
fn a_refused_key_is_named_without_minutes_of_retries() {
    assert!(
        is_named(
            Cli::Claude,
            401,
            &[],
            "login",
            &["claude has a bad login", "claude auth login"]
        ) < 6
    );
    assert!(
        is_named(
            Cli::Codex,
            401,
            &[],
            "login",
            &["codex has a bad login", "codex login"]
        ) < 6
    );
}

#[test]
fn gemini_names_a_refused_key() {
    is_named(
        Cli::Gemini,
        401,
        &[],
        "login",
        &["gemini has a bad login", "GEMINI_API_KEY"],
    );
}

#[test]
fn gemini_with_no_key_is_not_taken_for_a_crash() {
    let (mut rig, model) = (Rig::new(), Model::serve(&[Turn::Fail(401)]));
    Cli::Gemini.connect(&mut rig, &model);
    rig.env("GEMINI_API_KEY", "");

    stopped_by(
        &run(&rig, 1, &[]),
        "login",
        &["gemini has a bad login", "no usable credentials"],
    );
}

#[test]
fn claude_names_an_overloaded_service_after_a_few_tries() {
    let asked = is_named(
        Cli::Claude,
        529,
        &["--timeout", "40s"],
        "overloaded",
        &["claude", "overloaded"],
    );
    assert!((2..10).contains(&asked), "{asked}");
}

#[test]
fn opencode_names_a_rate_limit_though_it_would_retry_for_ever() {
    is_named(
        Cli::OpenCode,
        429,
        &["--timeout", "100s"],
        "rate_limit",
        &["opencode hit a rate limit"],
    );
}

#[test]
fn a_logged_out_cli_is_refused_before_anything_starts() {
    for cli in [Cli::Claude, Cli::Codex] {
        let (mut rig, model) = (Rig::new(), Model::serve(&[Turn::Fail(401)]));
        cli.install(&mut rig, &model);

        rig.call(&["run", almanac::BUG])
            .fails_with(&[&format!("{} is not logged in", cli.name()), "login`"]);

        assert!(model.requests().is_empty());
        rig.untouched();
        if cli == Cli::Claude {
            rig.write(".claude/settings.local.json", "{\"env\": {},}");
            rig.call(&["doctor"]).exits(2).mentions(&[
                "not logged in",
                "settings.local.json",
                "trailing comma",
            ]);
        }
    }
}

#[test]
fn one_passing_rate_limit_does_not_end_an_investigation() {
    for cli in [Cli::Claude, Cli::Codex] {
        let mut rig = Rig::new();
        rig.agent("h1", Agent::refutes());
        let (turns, asked) = ([cli.shell(&play_script(&rig)), DONE], AtomicUsize::new(0));
        let model = Model::deciding(move |_, done| match asked.fetch_add(1, Ordering::SeqCst) {
            0 => Turn::RetryAfter(10),
            _ => turns[done].clone(),
        });
        cli.connect(&mut rig, &model);

        // The wait is a tenth of the limit, as a minute is of ten, and Claude Code adds to it.
        let h1 = run(&rig, 1, &["--timeout", "100s"])
            .ends(1, "no_fix")
            .hypothesis("h1");

        assert_eq!(
            (&h1["status"], &h1["failure"]),
            (&json!("unconfirmed"), &Value::Null)
        );
    }
}

#[test]
fn an_outage_is_not_waited_out_for_each_hypothesis_and_resume_tries_them_again() {
    let mut rig = Rig::new();
    rig.agent("h1", Agent::refutes())
        .agent("h2", almanac::leap_fix().uncommitted());
    let (turns, lifted) = (
        [Cli::Claude.shell(&play_script(&rig)), DONE],
        Arc::new(AtomicBool::new(false)),
    );
    let is_lifted = lifted.clone();
    let model = Model::deciding(move |_, done| {
        if is_lifted.load(Ordering::SeqCst) {
            turns[done].clone()
        } else {
            Turn::Fail(429)
        }
    });
    Cli::Claude.connect(&mut rig, &model);

    let ran = run(&rig, 2, &["--max-parallel", "1", "--timeout", "40s"]);

    stopped_by(&ran, "rate_limit", &["claude hit a rate limit"]);
    assert_eq!(ran.hypothesis("h2")["failure"], "rate_limit");
    assert!(
        model
            .requests()
            .iter()
            .all(|request| !conversation(request).contains("theory h2"))
    );
    lifted.store(true, Ordering::SeqCst);
    rig.applied(&rig.call(&["resume", "--json"]), &["h2"]);
}

#[test]
fn when_one_vendor_is_down_the_other_takes_over() {
    let mut rig = Rig::new();
    rig.agent(
        "hypothesize",
        Agent::proposes(&[
            "a stale cache",
            "the clock is wrong",
            "centuries have no rule",
        ]),
    );
    rig.agent("h2", Agent::refutes())
        .agent("h3", almanac::leap_fix().uncommitted());
    let (down, up) = (
        Model::serve(&[Turn::Fail(401)]),
        Model::serve(&[Cli::Claude.shell(&play_script(&rig)), DONE]),
    );
    Cli::Codex.connect(&mut rig, &down);
    Cli::Claude.connect(&mut rig, &up);

    let ran = run(&rig, 0, &["--agent", "codex,claude", "--max-parallel", "1"]);

    rig.applied(&ran, &["h3"]);
    assert_eq!(
        ran.mentions(&["claude was asked instead"]).hypothesis("h1")["failure"],
        "login"
    );
    assert_eq!(ran.hypothesis("h3")["agent"], "claude");
}

#[test]
fn an_investigator_that_was_denied_its_experiment_has_refuted_nothing() {
    let mut rig = Rig::new();
    let model = Model::deciding(|request, done| match done {
        0 => Cli::Claude.shell(almanac::SUITE),
        1 => {
            let output_file = last_match(r"`(/[^`\n]+/investigate\.yaml)`", &conversation(request));
            Cli::Claude.write(
                &output_file,
                &Report::refuted().set("hypothesis_id", "h1").yaml(),
            )
        }
        _ => DONE,
    });
    Cli::Claude.connect(&mut rig, &model);

    for rule in ["Bash(python3:*)", "Bash"] {
        rig.write(
            "../home/.claude/settings.json",
            json!({"permissions": {"deny": [rule]}}).to_string(),
        );
        stopped_by(
            &run(&rig, 1, &[]),
            "denied",
            &["claude was denied a permission", "Bash", "settings.json"],
        );
    }
}

#[test]
fn codex_names_a_command_that_its_rules_forbid() {
    let (mut rig, model) = (
        Rig::new(),
        Model::serve(&[Cli::Codex.shell(almanac::SUITE), Turn::Say("I may not.")]),
    );
    Cli::Codex.connect(&mut rig, &model);
    rig.write(
        "../home/.codex/rules/default.rules",
        "prefix_rule(pattern=['python3'], decision='forbidden')\n",
    );

    stopped_by(
        &run(&rig, 1, &[]),
        "denied",
        &["codex was denied a permission", "python3"],
    );
}
