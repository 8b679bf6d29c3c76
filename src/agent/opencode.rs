//! The adapter for OpenCode.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::Job;
use super::adapter::{Adapter, first_text, sum_counts};
use super::monitor::{Monitor, classify_error, classify_retried_error};
use super::version::Version;
use crate::model::investigation::{FailureKind, Usage};
use crate::model::{Result, text};
use crate::process::Cmd;

pub const ADAPTER: Adapter = Adapter {
    name: "opencode",
    npm_package: "opencode-ai",
    oldest_version: Version(1, 17, 18),
    upgrade_command: "opencode upgrade",
    login_hint: "run `opencode auth login`, or set your provider's API key",
    permissions_location: "the `permission` of opencode.json",
    login_status_args: || None,
    is_login_variable,
    stored_variables: |_| Ok(Vec::new()),
    logged_out_code: None,
    tells_cost: true,
    announces_answers: true,
    command,
    read_event,
    read_line,
};

/// Without `--auto`, writing the output file would end the run. With `--title`, no model is asked
/// to make one up.
const FLAGS: &str = "run --format json --auto --title pdebug --print-logs --log-level ERROR";

/// Whether OpenCode logs in with `variable`. It uses any provider whose key it finds, and these are
/// the well-known ones.
fn is_login_variable(variable: &str) -> bool {
    const PROVIDERS: &str = "AI_GATEWAY AZURE CEREBRAS COHERE DASHSCOPE DEEPINFRA \
        DEEPSEEK FIREWORKS GEMINI GOOGLE GOOGLE_GENERATIVE_AI GROQ MINIMAX MISTRAL MOONSHOT \
        OPENCODE OPENROUTER PERPLEXITY TOGETHER XAI ZHIPU";
    variable
        .strip_suffix("_API_KEY")
        .is_some_and(|provider| text::is_listed_in(PROVIDERS, provider))
        || crate::compiled!("^(ANTHROPIC_|OPENAI_|AWS_BEARER_TOKEN_|(HF|GITHUB)_TOKEN$)")
            .is_match(variable)
}

/// Builds the command line. The brief goes to standard input.
fn command(program: &Path, job: &Job) -> Result<Cmd> {
    // Subagents are forbidden by default, since what they cost is missing from the events.
    let permissions = job
        .exec_env
        .var("OPENCODE_PERMISSION")
        .unwrap_or_else(|| r#"{"task":"deny"}"#.into());
    let opencode = job
        .exec_env
        .place(Cmd::new(program))
        .args(FLAGS.split_whitespace())
        .arg("--dir")
        .arg(&job.exec_env.root);
    Ok(opencode
        .args(ADAPTER.model_flag(job.config))
        .env("OPENCODE_PERMISSION", permissions)
        .input(&job.task.brief_file))
}

/// Reads one event of `--format json`.
fn read_event(event: &Value, monitor: &mut Monitor) {
    let part = &event["part"];
    match first_text(event, &["type"]) {
        "step_start" => monitor.note_answer(),
        "text" => monitor.set_action(first_text(part, &["text"])),
        "tool_use" => read_tool_use(first_text(part, &["tool"]), &part["state"], monitor),
        "step_finish" => {
            let tokens = &part["tokens"];
            monitor.usage += Usage {
                input_tokens: sum_counts([
                    &tokens["input"],
                    &tokens["cache"]["read"],
                    &tokens["cache"]["write"],
                ]),
                output_tokens: sum_counts([&tokens["output"], &tokens["reasoning"]]),
                cost_usd: part["cost"].as_f64(),
            };
        }
        "error" => {
            let name = first_text(&event["error"], &["name"]);
            let data = &event["error"]["data"];
            let message = data["message"].as_str().unwrap_or(name);
            let status = if name == "ProviderAuthError" {
                Some(401)
            } else {
                data["statusCode"].as_u64()
            };
            monitor.note_failure(classify_error(status, message), message);
        }
        _ => {}
    }
}

/// Reads one call of a tool, and notices if OpenCode's permissions did not allow it.
fn read_tool_use(tool: &str, state: &Value, monitor: &mut Monitor) {
    let input = &state["input"];
    monitor.set_action(&format!(
        "{tool} {}",
        first_text(input, &["command", "filePath", "pattern"])
    ));
    let is_forbidden = crate::compiled!("rule which prevents|rejected permission")
        .is_match(first_text(state, &["error"]));
    // A tool that is denied altogether is hidden from the model, so a call of it is "invalid".
    let has_no_shell = tool == "invalid"
        && input["tool"] == "bash"
        && first_text(input, &["error"]).contains("unavailable");
    if is_forbidden {
        monitor.note_denial(&monitor.action.clone(), tool == "bash");
    } else if has_no_shell {
        monitor.stop_agent(FailureKind::Denied, "it may not use the bash tool");
    } else if tool == "bash" {
        monitor.denied_commands = 0;
    }
}

/// Looks in OpenCode's log for a request that it will retry, since it prints no event for that. The
/// log gives no HTTP status.
fn read_line(line: &str, monitor: &mut Monitor) {
    // Copies that start together can collide on the database that they share, by locking it or by
    // each creating its tables. The loser quits, and counting that as a refusal has it started again.
    if line.trim() == "database is locked" || line.starts_with("Failed query:") {
        let cause = "OpenCode cannot use its database, which another copy may be using";
        monitor.note_refusal(FailureKind::Overloaded, cause, Duration::ZERO);
    }
    let refusal = crate::compiled!(
        r#"message="stream error".* small=false .*?error\S*="?(?:AI_\w+: )?(.*?)"?$"#
    );
    if let Some(found) = refusal.captures(line) {
        let cause = &found[1];
        monitor.note_refusal(classify_retried_error(None, cause), cause, Duration::ZERO);
    }
}
