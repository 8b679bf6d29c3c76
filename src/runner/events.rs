//! Reading the events that the hooks inside Python and Node runners wrote, one JSON object a line.

use std::io::{BufRead, Read};

use serde::Deserialize;

use super::tally::Tally;
use crate::model::testing::TestResult;
use crate::model::text::MIB;

const RUNNERS: [&str; 6] = ["pytest", "unittest", "node --test", "jest", "vitest", "mocha"];

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Start { runner: String },
    Test { file: String, name: String, outcome: Outcome, detail: String },
    LoadError { detail: String },
    End,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Passed,
    Failed,
    Skipped,
}

/// The results are complete if every runner that started also ended, and every line can be read.
pub fn read(mut events: impl BufRead, tally: &mut Tally) {
    let (mut running, mut line) = (0_i64, Vec::new());
    loop {
        line.clear();
        match events.by_ref().take(MIB as u64).read_until(b'\n', &mut line) {
            Ok(0) => break,
            Ok(_) => {}
            Err(_) => return tally.mark_incomplete(),
        }
        match serde_json::from_slice(&line) {
            Ok(Event::Start { runner }) => {
                running += 1;
                RUNNERS.into_iter().filter(|known| *known == runner).for_each(|known| tally.recognise(known));
            }
            Ok(Event::Test { file, name, outcome, detail }) => {
                let result = match outcome {
                    Outcome::Passed => TestResult::Passed,
                    Outcome::Failed => TestResult::Failed(detail),
                    Outcome::Skipped => TestResult::Skipped,
                };
                tally.record(file, &name, result);
            }
            Ok(Event::LoadError { detail }) => tally.load_error(&detail),
            Ok(Event::End) => running -= 1,
            Err(_) => tally.mark_incomplete(),
        }
    }
    if running != 0 {
        tally.mark_incomplete();
    }
}
