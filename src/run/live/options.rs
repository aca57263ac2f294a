//! What `corrflow run` is told beside the pipeline.

use std::path::Path;

use crate::cluster::Layout;
use crate::plan::Stage;
use crate::state::checkpoint::StateOptions;

pub(crate) struct Options<'a> {
    pub out: Option<&'a Path>,
    /// `None` is a preview on standard output.
    pub state: Option<StateOptions>,
    pub stage: Stage,
    pub accept_gaps: bool,
    /// Whether to read the aliases before any event, and to end on catching up.
    pub rebuilds: bool,
    /// Whether no lag counts as overload, so that nothing is given up to catch up.
    pub backfill: bool,
    pub layout: &'a Layout,
}
