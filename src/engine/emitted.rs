//! A version of a correlation on its way to the insights and derived sources that read its scope.

use corrflow_dataflows::runtime::Version;

use crate::plan::ScopeIndex;

pub(crate) struct Emitted {
    /// A position in the plan.
    pub scope: ScopeIndex,
    /// The correlation's public id.
    pub id: String,
    pub version: Version,
    /// Its record, which is the text of the event that a derived source makes of it.
    pub text: Vec<u8>,
}
