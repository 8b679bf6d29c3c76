//! The real Claude Code CLI as the agent, talking to a scripted model on loopback.

mod support;

use support::*;

/// Gives `rig` a `claude` that talks to `model` and nothing else. It is not logged in.
fn with_claude(mut rig: Rig, model: &Model) -> Rig {
    rig.tool("claude");
    rig.env("ANTHROPIC_BASE_URL", model.url()).env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    rig
}

#[test]
fn claude_is_found_on_the_path_and_its_fix_lands() {
    let rig = Rig::new();
    rig.agent("hypothesize", Agent::proposes(&["the rule for centuries is missing", "a cached calendar is stale"]));
    rig.agent("h1", almanac::leap_fix().uncommitted()).agent("h2", Agent::refutes());
    let play_script = json!({"command": format!("{} </dev/null", rig.agent_command())});
    let model = Model::serve(&[Turn::Tool("Bash", play_script), Turn::Say("I have written my answer.")]);
    let mut rig = with_claude(rig, &model);
    rig.env("ANTHROPIC_API_KEY", "not-a-real-key");

    let ran = rig.call(&["run", "--json", "--hypotheses", "2", "--suite", almanac::SUITE, almanac::BUG]);

    rig.applied(&ran, &["h1"]);
    assert_eq!(rig.read(almanac::LEAP), almanac::LEAP_FIXED);
    assert_eq!(rig.investigated(), ["h1", "h2"]);
    let told = |request: &Value| request["messages"].to_string().contains(almanac::BUG);
    assert!(model.requests().iter().any(told), "the model never saw the bug");
}

#[test]
fn a_logged_out_claude_stops_the_run_and_the_user_is_told_how_to_log_in() {
    let model = Model::serve(&[Turn::Fail(401)]);
    let rig = with_claude(Rig::new(), &model);

    rig.call(&["run", "--agent", "claude", almanac::BUG]).fails_with(&["claude", "login"]);

    assert!(model.requests().is_empty());
    rig.untouched();
}

#[test]
fn a_key_that_the_service_refuses_stops_the_run_without_minutes_of_retries() {
    let model = Model::serve(&[Turn::Fail(401)]);
    let mut rig = with_claude(Rig::new(), &model);
    rig.env("ANTHROPIC_API_KEY", "not-a-real-key");

    rig.call(&["run", "--agent", "claude", almanac::BUG]).fails_with(&["login"]);

    assert!((1..=5).contains(&model.requests().len()), "{} requests", model.requests().len());
    rig.untouched();
}
