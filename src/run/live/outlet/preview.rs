//! Standard output, to try a pipeline out. Nothing is kept, so every start reads everything again.

use std::sync::Arc;

use super::Outlet;
use crate::base::error::Result;
use crate::io::sinks::Stdout;
use crate::plan::Plan;
use crate::record::Line;
use crate::run::Account;
use crate::run::live::manifest::{Entry, Progress};

pub(in crate::run::live) struct Preview(Arc<Plan>, Stdout);

impl Preview {
    pub fn new(plan: &Arc<Plan>) -> Self {
        Self(Arc::clone(plan), Stdout::new(plan))
    }
}

impl Outlet for Preview {
    fn ledger_name(&self) -> String {
        "standard output".to_owned()
    }

    fn last_progress(&mut self) -> Result<Option<Progress>> {
        Ok(None)
    }

    fn read_from(&mut self, _: u64) -> Result<Vec<Entry>> {
        Ok(Vec::new())
    }

    fn ledger_position(&mut self) -> Result<u64> {
        Ok(0)
    }

    fn forget_before(&mut self, _: u64) -> Result<()> {
        Ok(())
    }

    fn log(&mut self, _: Entry) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, lines: &[Line<'_>], account: &mut Account) -> Result<()> {
        account.note_unkept(&self.0, lines);
        self.1.write(lines)
    }

    fn commit(&mut self, _: Progress) -> Result<()> {
        Ok(())
    }
}
