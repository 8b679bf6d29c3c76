//! Claude Code.

use serde_json::Value;

use super::Job;
use super::cli::{Adapter, Progress, kind_of_status};
use crate::model::investigation::{FailureKind, Usage};
use crate::model::{Context, Result};
use crate::process::Cmd;

pub const ADAPTER: Adapter = Adapter {
    name: "claude",
    install: "npm install -g @anthropic-ai/claude-code",
    login: "run `claude auth login`, or set ANTHROPIC_API_KEY",
    login_status: &["auth", "status"],
    command,
    read,
};

/// The default tools include ones that start more agents.
const FLAGS: &str = "-p --output-format stream-json --verbose --no-session-persistence --permission-mode acceptEdits \
    --permission-prompts none --allowedTools Bash --tools Bash,Read,Edit,Write,Grep,Glob --strict-mcp-config";

fn command(claude: Cmd, job: &Job) -> Result<Cmd> {
    // A prompt has its `@file` words expanded, so the brief, which holds the bug text, does not go in one.
    let prompt = job.task.brief_file.with_file_name("prompt.txt");
    std::fs::write(&prompt, "Carry out the task in your instructions.").context("cannot write the prompt")?;
    let folders = job.task.output_file.parent().into_iter().chain([job.site.tmp.as_path()]);
    let claude = folders.fold(claude.args(FLAGS.split_whitespace()), |it, folder| it.arg("--add-dir").arg(folder));
    Ok(claude
        .arg("--append-system-prompt-file")
        .arg(&job.task.brief_file)
        .args(job.config.model.iter().map(|model| format!("--model={model}")))
        .args(job.budget.map(|dollars| format!("--max-budget-usd={dollars}")))
        .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
        .input(&prompt))
}

fn read(event: &Value, progress: &mut Progress) {
    match event["type"].as_str() {
        Some("assistant") => {
            for part in event["message"]["content"].as_array().into_iter().flatten() {
                let input = &part["input"];
                let said = [&input["command"], &input["file_path"], &input["pattern"], &part["text"]];
                let tool = part["name"].as_str().unwrap_or_default();
                progress.act(&format!("{tool} {}", said.into_iter().find_map(Value::as_str).unwrap_or_default()));
            }
        }
        Some("system") if event["error"] == "authentication_failed" => {
            progress.fail(FailureKind::Login, "the service refused its credentials");
        }
        Some("result") => {
            let used = &event["usage"];
            let input = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
            progress.usage = Usage {
                input_tokens: input.iter().filter_map(|kind| used[kind].as_u64()).reduce(u64::saturating_add),
                output_tokens: used["output_tokens"].as_u64(),
                cost_usd: event["total_cost_usd"].as_f64(),
            };
            if event["is_error"] == true {
                let detail = event["result"].as_str().or(event["subtype"].as_str()).unwrap_or_default();
                progress.fail(kind_of_status(event["api_error_status"].as_u64()), detail);
            }
        }
        _ => {}
    }
}
