//! The operator of `docs/modules.md`, word for word, so that the tests can run it.

use corrflow::module::{Collection, Event, EventModule, Field, Finding, Key, Outline, Pane, Windows, digest, joined};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct RoundTrip {
    window: Windows,
    payee: Field,
    amount: Field,
    min_share: f64,
}

impl EventModule for RoundTrip {
    fn declare(&mut self, scope: &mut Outline<'_>) -> Windows {
        if !(0.0..=1.0).contains(&self.min_share) {
            scope.fault("min_share", "a share is from 0 to 1", "write 0.9 for 90%");
        }
        scope.read("payee", &mut self.payee);
        scope.read("amount", &mut self.amount);
        scope.value("sent");
        scope.value("returned");
        self.window.clone()
    }

    fn correlate<'scope>(&'static self, events: Collection<'scope, (Pane, Event)>) -> Collection<'scope, Finding> {
        let transfers = events.flat_map(|(Pane { window, entity }, event)| {
            let payee = Key::from(self.payee.text(&event)?);
            Some(((window, entity, payee), event))
        });
        let there = digest(transfers, 10, &[&self.amount]);
        let back = there.clone().map(|((window, from, to), transfers)| ((window, to, from), transfers));
        there.join(back).flat_map(|((window, from, to), (there, back))| {
            let (sent, returned) = (there.sum(&self.amount)?, back.sum(&self.amount)?);
            let share = sent.to_f64().min(returned.to_f64()) / sent.to_f64().max(returned.to_f64());
            (from < to && share >= self.min_share).then(|| {
                Finding::about(joined(&[&from, &to]), window)
                    .with_events(&there)
                    .with_events(&back)
                    .with_value(sent)
                    .with_value(returned)
                    .with_confidence(share)
            })
        })
    }
}
