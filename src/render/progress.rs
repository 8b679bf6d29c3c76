//! Progress on stderr: a live line for each hypothesis on a terminal, and plain lines in a pipe.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{report, safe, trace};
use crate::model::{Event, HypothesisId, Observer, State, locked, text};

pub struct Progress {
    /// Absent in a pipe.
    live: Option<MultiProgress>,
    /// The run's own line has no id.
    bars: Mutex<BTreeMap<Option<HypothesisId>, ProgressBar>>,
}

impl Progress {
    pub fn on_stderr() -> Self {
        let terminal = console::Term::stderr();
        let capable = terminal.is_term() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        let live = capable
            .then(|| MultiProgress::with_draw_target(ProgressDrawTarget::term_like_with_hz(Box::new(terminal), 10)));
        Self { live, bars: Mutex::default() }
    }

    /// Takes the live lines off the screen. They come back with the next event.
    pub fn clear(&self) {
        std::mem::take(&mut *locked(&self.bars)).values().for_each(ProgressBar::finish_and_clear);
        // A terminal that has gone needs no clearing.
        let _ = self.live.as_ref().map(MultiProgress::clear);
    }

    fn bar(&self, live: &MultiProgress, id: Option<HypothesisId>) -> ProgressBar {
        let add = || {
            let style = ProgressStyle::with_template("{spinner} {prefix:17} {elapsed:>3} {wide_msg}");
            let bar = ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            let bar = live.add(bar.with_prefix(id.map_or("pdebug".into(), |id| id.to_string())));
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        };
        locked(&self.bars).entry(id).or_insert_with(add).clone()
    }
}

impl Observer for Progress {
    fn event(&self, state: &State, event: &Event) {
        let lines = trace::lines(state, event).into_iter().map(|line| text::one_line(&safe(&line), 1000));
        let Some(live) = &self.live else {
            // A closed pipe must not end the run.
            return lines.for_each(|line| drop(writeln!(std::io::stderr(), "{line}")));
        };
        for line in lines {
            match event {
                Event::Noted { .. } | Event::Hypothesized { .. } => drop(live.println(line)),
                Event::Started(_) | Event::Decided { .. } | Event::LandingStarted { .. } => {
                    self.bar(live, None).set_message(line)
                }
                _ => {}
            }
        }
        if matches!(event, Event::Hypothesized { .. }) {
            self.bar(live, None).set_message(format!("round {} of {}", state.round, state.rounds));
        }
        for it in state.investigations.iter().filter(|it| it.round == state.round) {
            let bar = self.bar(live, Some(it.id));
            let style = report::tone(it.verdict()).style().for_stderr();
            bar.set_prefix(format!("{:3} {}", it.id, style.apply_to(report::standing(it))));
            if matches!(event, Event::InvestigationStarted { id, .. } if *id == it.id) {
                bar.reset_elapsed();
            }
            if it.handed_in.is_some() && !it.awaits_proof() && !bar.is_finished() {
                let said = it.reasons().into_iter().next().or(it.report().map(|report| report.fix_summary.clone()));
                bar.finish_with_message(text::one_line(&safe(&said.unwrap_or_default()), 200));
            }
        }
    }

    fn activity(&self, id: Option<HypothesisId>, action: &str) {
        if let Some(live) = &self.live {
            self.bar(live, id).set_message(text::one_line(&safe(action), 200));
        }
    }
}
