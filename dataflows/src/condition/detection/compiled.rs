//! A detection whose names have become slots, and its evaluation.

use std::collections::HashMap;
use std::sync::Arc;

use super::value::ValueTest;
use super::{Detection, Subject};
use crate::condition::{ConditionError, Fields, MAX_DEPTH, Resolve};

#[derive(Debug)]
pub(in crate::condition) enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    Not(Box<Node>),
    Selection(Box<str>, Box<Node>),
    Test(Arc<FieldTest>),
}

/// True if one of its `values` is.
#[derive(Debug)]
pub(in crate::condition) struct FieldTest {
    pub subject: Subject,
    pub values: Vec<ValueTest>,
    /// Its canonical text.
    pub text: Box<str>,
}

impl Node {
    pub fn compile(detection: &Detection, resolve: Resolve<'_>) -> Result<Self, ConditionError> {
        let mut slots = HashMap::new();
        let mut slot_of = |name: &str| match slots.get(name) {
            Some(slot) => Ok(*slot),
            None => resolve(name).inspect(|slot| _ = slots.insert(name.to_owned(), *slot)),
        };
        Self::at_depth(detection, &mut slot_of, 0)
    }

    fn at_depth(detection: &Detection, slot_of: Resolve<'_>, depth: usize) -> Result<Self, ConditionError> {
        if depth == MAX_DEPTH {
            return Err(ConditionError::new("the detection is nested too deeply", "use fewer levels of parentheses"));
        }
        let mut part = |part: &Detection| Self::at_depth(part, slot_of, depth + 1);
        let (subject, expected) = match detection {
            Detection::All(parts) => return parts.iter().map(part).collect::<Result<_, _>>().map(Self::All),
            Detection::Any(parts) => return parts.iter().map(part).collect::<Result<_, _>>().map(Self::Any),
            Detection::Not(inner) => return Ok(Self::Not(part(inner)?.into())),
            Detection::Selection(name, inner) => return Ok(Self::Selection(name.as_str().into(), part(inner)?.into())),
            Detection::Field(name, expected) => (Subject::Field(slot_of(name)?), expected),
            Detection::Keywords(expected) => (Subject::EveryValue, expected),
        };
        let values = expected.iter().map(|it| ValueTest::compile(it, slot_of)).collect::<Result<_, _>>()?;
        Ok(Self::Test(Arc::new(FieldTest { subject, values, text: detection.to_string().into() })))
    }

    #[inline(never)]
    pub fn holds(&self, fields: &dyn Fields) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.holds(fields)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(fields)),
            Self::Not(part) => !part.holds(fields),
            Self::Selection(_, part) => part.holds(fields),
            Self::Test(test) => test.holds(fields),
        }
    }

    /// Its direct parts.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::All(parts) | Self::Any(parts) => parts,
            Self::Not(part) | Self::Selection(_, part) => std::slice::from_ref(&**part),
            Self::Test(_) => &[],
        }
    }

    /// Visits each slot that it reads.
    pub fn reads(&self, visit: &mut dyn FnMut(usize)) {
        if let Self::Test(test) = self {
            test.slots().for_each(&mut *visit);
        }
        self.parts().iter().for_each(|part| part.reads(visit));
    }
}

impl FieldTest {
    pub fn holds(&self, fields: &dyn Fields) -> bool {
        ValueTest::any_holds(self.values.iter(), self.subject, fields)
    }

    /// The slots that it reads.
    pub fn slots(&self) -> impl Iterator<Item = usize> {
        self.subject.slot().into_iter().chain(self.values.iter().filter_map(ValueTest::other_slot))
    }
}
