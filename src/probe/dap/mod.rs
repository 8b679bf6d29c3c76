//! One client of the Debug Adapter Protocol, for debugpy, lldb-dap and delve.

mod client;
mod inspect;
mod session;

pub use client::{Client, PATIENCE, listen};
pub use session::Session;
