//! Correlations on standard output: a table on a terminal, JSON lines in a pipe.

use std::io::{self, IsTerminal, Write};

use super::Sink;
use super::table::Table;
use crate::base::error::{Error, Result};
use crate::plan::Plan;
use crate::record::{Line, Stream};

pub(super) struct Stdout {
    table: Option<Table>,
}

impl Stdout {
    pub fn new(plan: &Plan) -> Self {
        Self { table: io::stdout().is_terminal().then(|| Table::new(plan)) }
    }
}

impl Sink for Stdout {
    /// Writes the correlations, and drops all other records.
    fn write(&mut self, lines: &[Line<'_>]) -> Result<()> {
        let mut correlations = lines.iter().filter(|line| matches!(line.stream, Stream::Correlation(_)));
        let outcome = match &mut self.table {
            Some(table) => anstream::stdout().write_all(table.rows(correlations.filter_map(Line::read)).as_bytes()),
            None => {
                let mut out = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
                correlations.try_for_each(|line| out.write_all(line.text)).and_then(|()| out.flush())
            }
        };
        outcome.map_err(|cause| Error::writing("to standard output", &cause))
    }
}
