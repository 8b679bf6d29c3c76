//! `pdebug probe`

use super::output::Output;
use crate::model::{Error, Exit, Result};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _out: Output) -> Result<Exit> {
    Err(Error::new("not built yet"))
}
