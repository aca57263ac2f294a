//! A full module whose findings have a value that it has not declared.

use std::marker::PhantomData;
use std::sync::Arc;

use corrflow::module::{Collection, Declaration, Event, Finding, Module, Pane, Setup, Windows};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub struct Faulty<S>(Windows, PhantomData<S>);

#[derive(Deserialize)]
pub struct Plain {
    window: Windows,
}

/// Its setting is named like one of every scope.
#[derive(Deserialize)]
pub struct Clashing {
    emit: Windows,
}

impl From<Plain> for Windows {
    fn from(settings: Plain) -> Self {
        settings.window
    }
}

impl From<Clashing> for Windows {
    fn from(settings: Clashing) -> Self {
        settings.emit
    }
}

impl<S: DeserializeOwned + Into<Windows> + Send + Sync + 'static> Module for Faulty<S> {
    type Settings = S;
    type RoleSettings = ();
    type Summary = ();

    fn configure(settings: S, _: Vec<(String, ())>, _: &mut Setup) -> Self {
        Self(settings.into(), PhantomData)
    }

    fn declare(&self) -> Declaration {
        Declaration::new(self.0.clone())
    }

    fn summarize(&self, _: &[Event]) {}

    fn merge(&self, _: &[&()]) {}

    fn correlate<'scope>(self: Arc<Self>, panes: Collection<'scope, (Pane, Arc<()>)>) -> Collection<'scope, Finding> {
        panes.map(|(pane, _)| Finding::about(pane.entity, pane.window).with_value(None))
    }
}
