//! Why a window has no correlation. That follows from which of the probes find one in it.

use corrflow_dataflows::runtime::{Emit, WatermarkPair};
use corrflow_dataflows::{Content, INFINITY, Time, Windows};

use super::Analysis;
use crate::commands::explain::explanation::{Disposition, Moment, WhyNot};
use crate::record::{Correlation, Figure, OrderedMap, correlation_id};

impl Analysis<'_> {
    /// Why the replay has no correlation `id` at these watermarks. The probes must have reached the same tick.
    /// There is no reason if its `last` version stands.
    pub fn why_not(&self, id: &str, last: Option<&Correlation>, reached: WatermarkPair) -> Vec<WhyNot> {
        match last {
            Some(last) if last.stands() => Vec::new(),
            Some(Correlation { replaced_by: Some(by), .. }) if !self.is_first_seen() => {
                vec![WhyNot::Absorbed { by: by.clone() }]
            }
            _ => self.ask_probes(id, reached),
        }
    }

    fn ask_probes(&self, id: &str, reached: WatermarkPair) -> Vec<WhyNot> {
        let given_up = || WhyNot::GivenUp { reason: self.withheld.get(id).cloned() };
        let Some(probes) = &self.probes else {
            return vec![if self.withheld.contains_key(id) { given_up() } else { WhyNot::Operator }];
        };
        let Some(identity) = self.identities.get(id) else { return vec![given_up()] };
        if let Some(due) = probes.exact.current.get(identity).and_then(|version| version.due) {
            return vec![self.why_not_emitted(due, reached).unwrap_or_else(given_up)];
        }
        if let Some(width) = self.rolling_width() {
            return self.why_no_burst(identity, width);
        }
        let why_not = if self.is_first_seen() { Self::why_no_first } else { Self::why_no_match };
        if let Some(reason) = probes.events.as_ref().and_then(|_| why_not(self, identity)) {
            return vec![reason];
        }
        let Some(content) = probes.open.current.get(identity).map(|version| &*version.content) else {
            let has_events =
                || self.plainly_admitted().any(|time| self.declaration.windows.late_before(time) == identity.start);
            return vec![if self.is_deviation() && has_events() { WhyNot::NoBaseline } else { WhyNot::WindowGone }];
        };
        let mut reasons = Vec::new();
        if !probes.unscored.current.contains_key(identity) {
            if self.is_deviation() {
                return (0..self.scope.roles.len()).filter_map(|role| self.why_no_departure(role, content)).collect();
            }
            reasons.extend((0..self.scope.roles.len()).filter_map(|role| self.why_count_fails(role, content)));
        }
        reasons.extend(self.why_score_fails(content, probes.having.current.contains_key(identity)));
        if reasons.is_empty() && self.declaration.follows_pattern() {
            let by = self.displaced_by(identity).map(|it| correlation_id(&self.scope.name, it));
            reasons.push(WhyNot::Overlap { by });
        }
        reasons
    }

    pub fn why_score_fails(&self, content: &Content, passes_having: bool) -> impl Iterator<Item = WhyNot> {
        let having = self.written.text(None, "having").filter(|_| !passes_having);
        let having = having.map(|text| WhyNot::Having { having: text.to_owned(), values: self.values(content) });
        let (confidence, least) = (content.confidence.get(), self.written.number(None, "min_confidence"));
        let least = least.filter(|least| confidence < *least);
        having.into_iter().chain(least.map(|min_confidence| WhyNot::MinConfidence { confidence, min_confidence }))
    }

    /// Why a window that passes every test has not been emitted.
    fn why_not_emitted(&self, due: Time, reached: WatermarkPair) -> Option<WhyNot> {
        let (watermark, needs) = match self.scope.emit {
            _ if self.declaration.windows.are_final_on_arrival() => return None,
            Emit::Early => (reached.watermark, Time::MIN),
            Emit::OnClose => (reached.watermark, due),
            Emit::Final => (reached.settled, self.settles_at(due).saturating_add(self.scope.allowed_lateness.micros())),
        };
        if watermark < needs {
            return Some(WhyNot::NotDue { watermark: Moment(watermark), needs: Moment(needs) });
        }
        let is_unproven = |end: &Time| self.declaration.rests_on_absence && *end < due && due < INFINITY;
        let end = self.observed.filter(|_| watermark == INFINITY).filter(is_unproven)?;
        Some(WhyNot::Undecided { due: Moment(due), input_ends: Moment(end) })
    }

    pub fn why_count_fails(&self, index: usize, content: &Content) -> Option<WhyNot> {
        let (role, count) = (self.scope.roles[index].name.clone(), (*content.counts.get(index)?)?);
        let [min, max] = ["min", "max"].map(|key| self.written.number(Some(index), key).map(|it| it as u64));
        match (min.unwrap_or(max.is_none().into()), max) {
            (min, _) if count < min => {
                Some(WhyNot::TooFew { role, count, min, distinct: self.written.has(index, "distinct") })
            }
            (_, max) => max.filter(|max| count > *max).map(|max| WhyNot::TooMany { role, count, max }),
        }
    }

    fn why_no_departure(&self, index: usize, content: &Content) -> Option<WhyNot> {
        let (role, values) = (self.scope.roles[index].name.clone(), self.values(content));
        let [observed, baseline, spread, score] = ["observed", "baseline", "spread", "score"]
            .map(|it| values.get(&format!("{role}_{it}")).cloned().unwrap_or_default());
        let [Some(baseline), Some(spread), Some(score)] = [baseline, spread, score].map(|it| Some(it.0?.to_f64()))
        else {
            return Some(if observed.0.is_none() { WhyNot::NotObserved { role } } else { WhyNot::WarmingUp { role } });
        };
        let threshold = self.written.number(Some(index), "threshold")?;
        let direction = self.written.text(Some(index), "direction")?.to_owned();
        let outwards = match direction.as_str() {
            "above" => score,
            "below" => -score,
            _ => score.abs(),
        };
        let reason = WhyNot::NoDeparture { role, observed, baseline, spread, score, threshold, direction };
        (outwards < threshold).then_some(reason)
    }

    fn values(&self, content: &Content) -> OrderedMap<Figure> {
        self.declaration.values.iter().zip(content.values.iter().map(Figure::new)).collect()
    }

    /// Why the entity has no window at all, or none at the time that was asked for.
    pub fn why_no_window(&self, similar: Vec<String>) -> WhyNot {
        let Some(nearest) = self.records.nearest(self.question.at) else {
            let first = self.first_later.map(|tick| Moment(self.plan.tick.clock_of(tick)));
            return first.map_or(WhyNot::UnknownEntity { similar }, |first| WhyNot::NotYet { first });
        };
        let near: Vec<_> = self.records.between(self.around()).map(|record| &record.disposition).collect();
        let is_admitted = |disposition: &&Disposition| {
            matches!(disposition, Disposition::Admitted { .. } | Disposition::MovedHere { .. })
        };
        let needs_context = |disposition: &&Disposition| match disposition {
            Disposition::Admitted { if_context, .. } => !if_context.is_empty(),
            _ => false,
        };
        match () {
            () if near.is_empty() => WhyNot::NothingThen { nearest: nearest.event.clone() },
            () if !near.iter().any(is_admitted) => WhyNot::NoneAdmitted,
            () if self.probes.is_none() => WhyNot::Operator,
            () if near.iter().any(needs_context) => WhyNot::Context,
            () if matches!(self.declaration.windows, Windows::Around { .. }) => {
                WhyNot::NoFirstRole { role: self.scope.roles[0].name.clone() }
            }
            () if self.question.at.is_some() => WhyNot::NothingThen { nearest: nearest.event.clone() },
            () => WhyNot::WindowGone,
        }
    }
}
