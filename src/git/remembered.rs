//! Remembering git's answers about objects. A proof asks many of them several times, and each call
//! costs a process.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::Git;
use crate::model::{Result, locked};

/// The most memory that the questions and answers may take, in bytes.
const CAPACITY: usize = 4 << 20;

/// Git's output for each command line.
struct Answers {
    by_command: BTreeMap<String, Vec<u8>>,
    free_bytes: usize,
}

static ANSWERS: Mutex<Answers> = Mutex::new(Answers {
    by_command: BTreeMap::new(),
    free_bytes: CAPACITY,
});

impl Git {
    /// Returns the output of `git <words>`, which may come from an earlier call. The command must
    /// only read, and name its objects by their hashes, so that its answer cannot change.
    pub(super) fn remembered(&self, words: String) -> Result<Vec<u8>> {
        if let Some(answer) = locked(&ANSWERS).by_command.get(&words) {
            return Ok(answer.clone());
        }
        let answer = self.call(&words).stdout_bytes()?;
        let mut answers = locked(&ANSWERS);
        if let Some(left) = answers.free_bytes.checked_sub(words.len() + answer.len()) {
            answers.free_bytes = left;
            answers.by_command.insert(words, answer.clone());
        }
        Ok(answer)
    }
}
