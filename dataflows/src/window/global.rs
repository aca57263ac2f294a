//! The global window: one for all time, so no event is too late for it. It is written `"global"`, and has no keys.

use super::{Window, WindowKind, WindowLayout};
use crate::event::Time;

#[derive(Debug)]
pub(super) struct Global;

impl WindowKind for Global {
    fn layout(&self) -> WindowLayout {
        WindowLayout::Global
    }

    fn first_window(&self, _: Time) -> Window {
        Window::GLOBAL
    }
}
