//! `fraud_ring`: the accounts that are linked within a window, directly or through others, by sharing a field's value.
//!
//! A ring is a connected component, and is named after its least account. When rings merge, the one that loses its
//! name is retracted and points to the other.

use corrflow::module::differential_dataflow::operators::Iterate;
use corrflow::module::{
    Collection, Event, EventModule, Field, Finding, Key, Number, Outline, Pane, Window, Windows, digest,
};
use serde::Deserialize;

const MAX_EVIDENCE: usize = 20;

/// The keys of a `fraud_ring` scope, whose entities are the accounts.
#[derive(Deserialize)]
pub struct Rings {
    window: Windows,
    /// The fields that link the accounts which have the same value in them.
    links: Vec<Field>,
    min_accounts: usize,
}

/// A value of one of the `links` in one window, such as a device.
type Link = (Window, usize, Key);

impl EventModule for Rings {
    fn declare(&mut self, scope: &mut Outline<'_>) -> Windows {
        if matches!(self.window, Windows::Session(_) | Windows::Around { .. }) {
            let message = "each account has its own windows of this kind, so no two could be linked";
            scope.fault("window", message, "use a tumbling, sliding or global window");
        }
        if self.links.is_empty() {
            scope.fault("links", "nothing links accounts", "name a field that they can share, as in [\"device\"]");
        }
        if self.min_accounts < 2 {
            scope.fault("min_accounts", "a ring has at least two accounts", "write 2 or more");
        }
        self.links.iter_mut().for_each(|link| scope.read("links", link));
        scope.value("accounts");
        self.window.clone()
    }

    fn correlate<'scope>(&'static self, events: Collection<'scope, (Pane, Event)>) -> Collection<'scope, Finding> {
        let uses = events.clone().flat_map(|(account, event)| {
            self.links.iter().enumerate().filter_map(move |(kind, link)| {
                Some((account.clone(), (account.window, kind, link.text(&event)?.into())))
            })
        });
        let names = ring_names(uses.distinct());

        let members = names.clone().map(|(account, name)| ((account.window, name), account.entity));
        let rings = members.reduce(|_, members, ring| {
            if members.len() >= self.min_accounts {
                ring.push((members.iter().map(|(member, _)| Key::clone(member)).collect::<Vec<_>>(), 1));
            }
        });
        let events = events.join_map(names, |account, event, name| ((account.window, name.clone()), event.clone()));
        rings.join_map(digest(events, MAX_EVIDENCE, &[]), |(window, name), members, events| {
            Finding::about(name.clone(), *window)
                .with_events(events)
                .with_value(Number::from(members.len() as u64))
                .replacing(members.iter().cloned())
        })
    }
}

/// Each account with the least account that it can reach. Names spread over the links until none changes.
fn ring_names(uses: Collection<'_, (Pane, Link)>) -> Collection<'_, (Pane, Key)> {
    let own_names = uses.clone().map(|(account, _)| (account.clone(), account.entity));
    own_names.iterate(|scope, names| {
        let uses = uses.enter(scope);
        let users = uses.clone().map(|(account, link)| (link, account));
        let of_links = names.join_map(uses, |_, name, link| (link.clone(), name.clone())).reduce(least);
        of_links.join_map(users, |_, name, account| (account.clone(), name.clone())).reduce(least)
    })
}

/// `reduce` gives a key's values in order.
fn least<K>(_: &K, names: &[(&Key, isize)], least: &mut Vec<(Key, isize)>) {
    least.push((names[0].0.clone(), 1));
}
