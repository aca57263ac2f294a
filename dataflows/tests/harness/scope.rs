//! A real module, configured as a pipeline would, with the translation of its input and output.

use std::sync::Arc;

use corrflow_dataflows::runtime::{
    Emit, Onsets, Operator, ScopeOptions, SideInputs, Sign, Version, push_event, push_text,
};
use corrflow_dataflows::{Citation, Column, ColumnRequest, Duration, Module, Place, Reading, Setup, Time};
use serde_json::Value;

use super::outcome::{Line, SHOWN};
use super::{Cited, Record, Said};

#[derive(Clone)]
pub struct Scope {
    pub operator: Arc<dyn Operator>,
    pub sides: SideInputs,
    pub onsets: Onsets,
    columns: Vec<ColumnRequest>,
    /// The column of each role's evidence.
    shown: Vec<Column>,
}

impl Scope {
    /// The roles are named `r0`, `r1` and so on.
    pub fn new<M: Module>(settings: Value, roles: Vec<Value>) -> Self {
        Self::with_sides::<M>(settings, roles, |_| SideInputs::default())
    }

    /// The one field of a lookup's rows is `amount`.
    pub fn with_sides<M: Module>(
        settings: Value,
        roles: Vec<Value>,
        sides: impl FnOnce(&mut Setup) -> SideInputs,
    ) -> Self {
        Self::configured::<M>(Setup::default(), settings, roles, sides)
    }

    /// A scope none of whose events is ever withdrawn.
    pub fn of_fixed_events<M: Module>(settings: Value, roles: Vec<Value>) -> Self {
        let mut setup = Setup::default();
        setup.has_fixed_events = true;
        Self::configured::<M>(setup, settings, roles, |_| SideInputs::default())
    }

    fn configured<M: Module>(
        mut setup: Setup,
        settings: Value,
        roles: Vec<Value>,
        sides: impl FnOnce(&mut Setup) -> SideInputs,
    ) -> Self {
        let count = roles.len();
        let named = |(index, role)| (format!("r{index}"), serde_json::from_value(role).unwrap());
        let roles = roles.into_iter().enumerate().map(named).collect();
        let module = M::configure(serde_json::from_value(settings).unwrap(), roles, &mut setup);
        let show = |role| setup.column(role, Reading::Json(SHOWN.into()), Place::role(role, "fields"));
        let shown = (0..count).map(show).collect();
        let sides = sides(&mut setup);
        let (columns, faults) = setup.finish();
        assert_eq!(faults, []);
        Self { operator: Arc::new(module), sides, onsets: Onsets::Unread, columns, shown }
    }

    pub fn rules(&self, emit: Emit, lateness: Time) -> ScopeOptions {
        let evidence = self.shown.iter().map(|column| vec![*column]).collect();
        let (allowed_lateness, sides) = (Duration::from_micros(lateness), self.sides.clone());
        ScopeOptions {
            allowed_lateness,
            emit,
            onsets: self.onsets,
            evidence,
            side_inputs: sides,
            looks_back: Duration::ZERO,
            shortcuts: true,
            durable: false,
            spill: None,
        }
    }

    pub fn pack(&self, sign: Sign, record: &Record, out: &mut Vec<u8>) {
        let (mut cells, mut body) = (Vec::new(), Vec::new());
        push_text(&mut cells, record.id.as_deref().unwrap_or("").as_bytes());
        if self.sides.lookups.iter().any(|lookup| lookup.source == record.position.source) {
            push_text(&mut cells, record.field("amount").unwrap_or("").as_bytes());
        }
        for column in &self.columns {
            let name = match &column.reading {
                Reading::Text(names) => &names.0[0],
                Reading::Json(name) => name,
            };
            let text = record.field(name).filter(|_| column.roles.meets(record.roles));
            push_text(&mut cells, text.unwrap_or("").as_bytes());
        }
        push_text(&mut body, record.entity.as_bytes());
        push_text(&mut body, &cells);
        push_event(out, sign, record.position, record.roles, &body);
    }

    pub fn read(&self, version: Version) -> Line {
        let Version { tick, identity, number, status, content, replaced_by, gaps, .. } = version;
        let cite = |Citation { event, role }: &Citation| {
            let role = usize::from(*role);
            Cited::new(role, event.position, event.id(), event.get(self.shown[role]))
        };
        let said = Said {
            end: content.end,
            confidence: content.confidence.get(),
            counts: content.counts.to_vec(),
            values: content.values.iter().map(|value| value.as_ref().map(|number| number.to_f64())).collect(),
            evidence: content.evidence.iter().map(cite).collect(),
            has_gap: !gaps.is_empty(),
        };
        Line { tick, identity, number, status, replaced_by, said }
    }
}
