//! Correlations on standard output: a table on a terminal, JSON lines in a pipe.

use std::io::{self, IsTerminal, Write};

use super::Sink;
use super::table::Table;
use crate::base::error::{Error, Result};
use crate::plan::Plan;
use crate::record::{Encoding, Line, Stream};

pub(super) struct Stdout {
    /// `None` in a pipe.
    table: Option<Table>,
    shows_seconds: bool,
}

impl Stdout {
    pub fn new(plan: &Plan) -> Self {
        const MINUTE_MICROS: i64 = 60_000_000;
        Self {
            table: io::stdout().is_terminal().then(Table::of_versions),
            shows_seconds: plan.tick.micros() % MINUTE_MICROS != 0,
        }
    }
}

impl Sink for Stdout {
    fn encoding(&self) -> Option<Encoding> {
        self.table.is_some().then_some(Encoding::TableRow { shows_seconds: self.shows_seconds })
    }

    /// Writes the correlations, and drops all other records.
    fn write(&mut self, lines: &[Line<'_>]) -> Result<()> {
        let mut correlations = lines.iter().filter(|line| matches!(line.stream, Stream::Correlation(_)));
        let outcome = match &mut self.table {
            Some(table) => anstream::stdout().write_all(table.rows(correlations.map(|line| line.encoded)).as_bytes()),
            None => {
                let mut out = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
                correlations.try_for_each(|line| out.write_all(line.text)).and_then(|()| out.flush())
            }
        };
        outcome.map_err(|cause| Error::writing("to standard output", &cause))
    }
}
