//! `--state-remote`, on a MinIO server of the test's own.

use crate::support::{eventually, free_peers, mixed};

#[test]
fn a_replay_goes_on_from_s3_when_its_state_folder_is_gone() {
    let Some(minio) = corrflow_test_tools::minio() else { return };
    let (scratch, address) = (mixed::scratch(200), free_peers(1));
    std::fs::create_dir_all(scratch.path("drive/state")).unwrap();
    std::os::unix::fs::symlink(minio, scratch.path("minio")).unwrap();
    let settings = "MINIO_ROOT_USER=tester MINIO_ROOT_PASSWORD=test-secret MINIO_BROWSER=off MINIO_UPDATE=off";
    let _server =
        scratch.start(&format!("{settings} exec ./minio server --quiet --address {address} --certs-dir certs drive"));
    let line = format!(
        "AWS_ENDPOINT_URL=http://{address} AWS_ACCESS_KEY_ID=tester AWS_SECRET_ACCESS_KEY=test-secret \
         corrflow replay mixed.toml --out out --state state --state-remote s3://state/mixed"
    );
    // Until the server answers, the program fails by itself instead of being killed.
    let dying = format!("CORRFLOW_FAULT=small-rounds,after-checkpoint:2 {line}");
    eventually("a crash after two checkpoints", || scratch.run(&dying).status.is_none());
    std::fs::remove_dir_all(scratch.path("state")).unwrap();
    scratch.run(&line).expect(0, &["Resuming after"]);
    scratch.run("corrflow replay mixed.toml --out plain").expect(0, &[]);
    assert_eq!(scratch.tree("out"), scratch.tree("plain"));
}
