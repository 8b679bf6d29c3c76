//! The SHA-256 manifest of a record, in the format of `sha256sum`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::{Record, Session};
use crate::model::{Context, Result, text};

pub const MANIFEST: &str = "SHA256SUMS";
/// The start of the name of a file that is still being written.
pub(super) const UNFINISHED: &str = ".writing-";

impl Session {
    /// Lists every file as it now is. A file that this process did not write keeps the hash that it was sealed with,
    /// so that a later command cannot vouch for an edit made in between.
    pub fn seal(&self) -> Result<()> {
        let mut hashes = hashes(&self.record)?;
        let written = crate::model::locked(&self.written);
        hashes.extend(listed(&self.record)?.into_iter().flatten().filter(|(name, _)| !written.contains(name)));
        drop(written);
        self.write(
            MANIFEST,
            hashes.iter().map(|(name, hash)| format!("{hash}  {name}\n")).collect::<String>().as_bytes(),
        )
    }
}

/// How the record differs from its manifest, a line for each file. `None` if it has no manifest.
pub fn differences(record: &Record) -> Result<Option<Vec<String>>> {
    let Some(listed) = listed(record)? else { return Ok(None) };
    let found = hashes(record)?;
    let changed = listed.iter().filter_map(|(name, hash)| match found.get(name) {
        Some(now) if now == hash => None,
        Some(_) => Some(format!("{name} has changed since it was recorded")),
        None => Some(format!("{name} is missing")),
    });
    let added = found.keys().filter(|name| !listed.contains_key(*name));
    Ok(Some(changed.chain(added.map(|name| format!("{name} is not in the manifest"))).collect()))
}

fn listed(record: &Record) -> Result<Option<BTreeMap<String, String>>> {
    let row = |line: &str| line.split_once("  ").map(|(hash, name)| (name.to_owned(), hash.to_owned()));
    Ok(record.read(MANIFEST)?.map(|bytes| text::decode(&bytes).lines().filter_map(row).collect()))
}

fn hashes(record: &Record) -> Result<BTreeMap<String, String>> {
    let mut hashes = BTreeMap::new();
    hash_folder(&record.dir, "", &mut hashes).context(format_args!("cannot read {}", record.dir.display()))?;
    Ok(hashes)
}

fn hash_folder(dir: &Path, prefix: &str, hashes: &mut BTreeMap<String, String>) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            hash_folder(&entry.path(), &format!("{name}/"), hashes)?;
        } else if entry.file_type()?.is_file() && name != MANIFEST && !name.starts_with(UNFINISHED) {
            let (mut file, mut hash) = (BufReader::new(File::open(entry.path())?), Sha256::new());
            while let chunk @ [_, ..] = file.fill_buf()? {
                hash.update(chunk);
                let length = chunk.len();
                file.consume(length);
            }
            hashes.insert(name, hex::encode(hash.finalize()));
        }
    }
    Ok(())
}
