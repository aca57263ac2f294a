//! A blocking client for the objects under one S3 prefix.

use std::error::Error;
use std::future;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig};
use reqwest::Url;
use tokio::runtime::{self, Runtime};

use super::Bucket;
use crate::state::StateError;

/// Enough for the largest file over a link of 3 Mbit/s.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
/// With the client's back-off, these ride out a short outage and still report a wrong address in seconds.
const RETRIES: usize = 8;
const RETRY_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct S3Bucket {
    store: AmazonS3,
    name: String,
    prefix: Path,
    /// Has no threads of its own: requests run on the caller's.
    runtime: Runtime,
}

impl S3Bucket {
    /// `variable` looks up an environment variable. The error says what is wrong and what to try.
    pub fn new(url: &str, variable: &dyn Fn(&str) -> Option<String>) -> Result<Self, String> {
        let (name, prefix) = split_url(url).ok_or("its address must have the form s3://bucket/prefix")?;
        let first_set = |names: &[&str]| {
            let found = names.iter().find_map(|name| Some((name, variable(name).filter(|value| !value.is_empty())?)));
            match found {
                // The client panics on a value that cannot go in a header. The value may be secret, so is not shown.
                Some((name, value)) if !value.bytes().all(|byte| (b' '..=b'~').contains(&byte)) => {
                    Err(format!("{name} holds a line break or another character that is not plain ASCII; set it again"))
                }
                _ => Ok(found.map(|(_, value)| value)),
            }
        };
        // Given no keys, the client would ask the cloud's instance-metadata address for some.
        let (Some(key), Some(secret)) = (first_set(&["AWS_ACCESS_KEY_ID"])?, first_set(&["AWS_SECRET_ACCESS_KEY"])?)
        else {
            return Err("it needs keys; set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".to_owned());
        };
        let mut builder =
            AmazonS3Builder::new().with_bucket_name(name).with_access_key_id(key).with_secret_access_key(secret);
        let mut client = ClientOptions::new().with_timeout(REQUEST_TIMEOUT);
        if let Some(token) = first_set(&["AWS_SESSION_TOKEN"])? {
            builder = builder.with_token(token);
        }
        if let Some(region) = first_set(&["AWS_REGION", "AWS_DEFAULT_REGION"])? {
            if !is_plain_name(&region) {
                return Err(format!("{region:?} is not a region; set AWS_REGION to one such as eu-west-1"));
            }
            builder = builder.with_region(region);
        }
        if let Some(endpoint) = first_set(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"])? {
            let endpoint = parse_endpoint(&endpoint)
                .ok_or("AWS_ENDPOINT_URL must have the form https://host:port or http://host:port, with no password")?;
            client = client.with_allow_http(endpoint.scheme() == "http");
            builder = builder.with_endpoint(endpoint.as_str().trim_end_matches('/'));
        }
        let retry = RetryConfig { max_retries: RETRIES, retry_timeout: RETRY_TIMEOUT, ..RetryConfig::default() };
        let store = builder.with_client_options(client).with_retry(retry).build().map_err(|cause| describe(&cause))?;
        let runtime = runtime::Builder::new_current_thread().enable_all().build().map_err(|cause| describe(&cause))?;
        Ok(Self { store, name: name.to_owned(), prefix, runtime })
    }

    fn path(&self, key: &str) -> Path {
        self.prefix.parts().chain(Path::from(key).parts()).collect()
    }

    fn failure(&self, action: &'static str, key: &str, cause: &object_store::Error) -> StateError {
        StateError::Remote { action, url: format!("s3://{}/{}", self.name, self.path(key)), cause: describe(cause) }
    }
}

impl Bucket for S3Bucket {
    fn get(&self, key: &str) -> Result<Option<Vec<u8>>, StateError> {
        match self.runtime.block_on(async { self.store.get(&self.path(key)).await?.bytes().await }) {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(cause) => Err(self.failure("download", key, &cause)),
        }
    }

    /// One request and not a multipart upload, whose parts a crash would leave behind unseen.
    fn put(&self, key: &str, bytes: Vec<u8>) -> Result<(), StateError> {
        let outcome = self.runtime.block_on(self.store.put(&self.path(key), bytes.into()));
        outcome.map(drop).map_err(|cause| self.failure("upload", key, &cause))
    }

    fn list(&self, folder: &str, limit: usize) -> Result<Vec<String>, StateError> {
        let path = self.path(folder);
        let names = self.store.list(Some(&path)).try_filter_map(|object| {
            let name = object.location.prefix_match(&path).map(|parts| Path::from_iter(parts).to_string());
            // Consoles mark a folder with an object of the folder's own name.
            future::ready(Ok(name.filter(|name| !name.is_empty())))
        });
        self.runtime.block_on(names.take(limit).try_collect()).map_err(|cause| self.failure("list", folder, &cause))
    }

    fn delete(&self, keys: Vec<String>) -> Result<(), StateError> {
        let paths: Vec<_> = keys.iter().map(|key| Ok(self.path(key))).collect();
        let deleted = self.store.delete_stream(stream::iter(paths).boxed()).try_for_each(|_| future::ready(Ok(())));
        self.runtime.block_on(deleted).map_err(|cause| self.failure("delete from", "", &cause))
    }
}

fn split_url(url: &str) -> Option<(&str, Path)> {
    let rest = url.strip_prefix("s3://")?;
    let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    is_plain_name(name).then_some((name, Path::parse(prefix).ok()?))
}

/// Whether a bucket's or a region's name can go into an address as it is.
fn is_plain_name(name: &str) -> bool {
    name.len() <= 255
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

/// Takes a host, a port and a path only. Messages quote the endpoint, so it may hold no password.
fn parse_endpoint(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let is_plain = url.as_str().bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:/[]".contains(&byte));
    (matches!(url.scheme(), "http" | "https") && is_plain).then_some(url)
}

/// One line that ends with the root cause, such as "connection refused", which the client's own message leaves out.
fn describe(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    // An S3 error document may quote the whole signed request, session token included.
    if let Some((before, document)) = text.split_once("<?xml").or_else(|| text.split_once("<Error>")) {
        let element = |name| Some(document.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
        text = format!("{before}{} ({})", element("Message").unwrap_or("no message"), element("Code").unwrap_or("?"));
    } else if let Some(root) = std::iter::successors(error.source(), |&cause| cause.source()).last()
        && !text.contains(&root.to_string())
    {
        text = format!("{text}: {root}");
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
