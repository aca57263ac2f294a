//! A MinIO server of the test's own on loopback, and a way to its objects that bypasses the code under test.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use corrflow_connectors::state::{Remote, StateError};
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{ObjectStore, ObjectStoreExt};
use tempfile::TempDir;
use tokio::runtime::{self, Runtime};

const KEY: &str = "corrflow-test";
pub const SECRET: &str = "corrflow-test-secret";

pub struct Minio {
    server: Child,
    endpoint: String,
    store: AmazonS3,
    runtime: Runtime,
    _data: TempDir,
}

impl Minio {
    /// A server with the empty bucket `state`, or `None` if the test must be skipped.
    pub fn start() -> Option<Self> {
        let program = corrflow_test_tools::minio()?;
        let data = TempDir::new().unwrap();
        fs::create_dir_all(data.path().join("drive/state")).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let endpoint = format!("http://{address}");
        let store = AmazonS3Builder::new().with_endpoint(&endpoint).with_allow_http(true).with_bucket_name("state");
        let store = store.with_access_key_id(KEY).with_secret_access_key(SECRET).build().unwrap();
        let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let server = Command::new(program)
            .args(["server", "--quiet", "--address", &address, "--certs-dir", "certs", "drive"])
            .current_dir(&data)
            .envs([("MINIO_ROOT_USER", KEY), ("MINIO_ROOT_PASSWORD", SECRET)])
            // No console on a second port, and no call home to look for updates.
            .envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off")])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let mut minio = Self { server, endpoint, store, runtime, _data: data };
        for _ in 0..60 {
            assert!(minio.server.try_wait().unwrap().is_none(), "MinIO has exited");
            if minio.runtime.block_on(minio.store.list_with_delimiter(None)).is_ok() {
                return Some(minio);
            }
            thread::sleep(Duration::from_millis(500));
        }
        panic!("MinIO does not answer");
    }

    pub fn remote(&self, url: &str) -> Remote {
        self.remote_with(url, &[]).unwrap()
    }

    pub fn remote_with(&self, url: &str, changes: &[(&str, &str)]) -> Result<Remote, StateError> {
        let usual =
            [("AWS_ENDPOINT_URL", &*self.endpoint), ("AWS_ACCESS_KEY_ID", KEY), ("AWS_SECRET_ACCESS_KEY", SECRET)];
        Remote::with_variables(url, |wanted| {
            changes.iter().chain(&usual).find(|(name, _)| *name == wanted).map(|(_, value)| value.to_string())
        })
    }

    /// The key and the time of writing of each object under a prefix.
    pub fn objects(&self, prefix: &str) -> Vec<(String, String)> {
        let objects = self.store.list(Some(&prefix.into()));
        let objects = objects.map_ok(|object| (object.location.to_string(), object.last_modified.to_string()));
        self.runtime.block_on(objects.try_collect()).unwrap()
    }

    pub fn put(&self, key: &str, text: &'static str) {
        self.runtime.block_on(self.store.put(&key.into(), text.into())).unwrap();
    }

    pub fn stop(&mut self) {
        // Either fails only if the server has gone already.
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        self.stop();
    }
}
