//! Stands in for the S3 client in a build without the feature `s3`, so that no caller needs to know of the feature.

use super::StateError;

pub enum Bucket {}

impl Bucket {
    pub fn new(_url: &str, _variable: &dyn Fn(&str) -> Option<String>) -> Result<Self, StateError> {
        let reason = "this corrflow was built without S3; build it with the cargo feature \"s3\"".to_owned();
        Err(StateError::RemoteSettings { reason })
    }

    pub fn get(&self, _key: &str) -> Result<Option<Vec<u8>>, StateError> {
        match *self {}
    }

    pub fn put(&self, _key: &str, _bytes: Vec<u8>) -> Result<(), StateError> {
        match *self {}
    }

    pub fn list(&self, _folder: &str, _limit: usize) -> Result<Vec<String>, StateError> {
        match *self {}
    }

    pub fn delete(&self, _keys: Vec<String>) -> Result<(), StateError> {
        match *self {}
    }
}
