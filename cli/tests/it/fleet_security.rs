//! Tokens, certificates and limits.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;
use thunderjar_common::{connect::Access, ids::BlobId};
use thunderjar_proto::{
    BlobKind, GetRequest, ListWorkersRequest, SubmitRequest,
    client_service_client::ClientServiceClient,
};
use tonic::{
    Code, Request,
    transport::{Certificate, ClientTlsConfig, Endpoint},
};

use crate::support::{Fleet, Project, command, done, eventually};

#[test]
fn each_token_does_its_own_job_only() {
    let project = Project::new(&[]);
    project.configure("true", [command("true")], json!({}));
    let fleet = Fleet::start(&project, "");
    let [client, worker] = ["client.access", "worker.access"].map(|name| fleet.data.join(name));
    for file in [&client, &worker] {
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    }
    for command in ["submit", "list results", "status", "export"] {
        fleet
            .ctl(&format!("--access {} {command}", worker.display()))
            .exits(2)
            .says("use client.access");
    }
    fleet
        .worker("w", &format!("--access {}", client.display()))
        .finish()
        .exits(2)
        .says("use worker.access");
}

#[test]
fn tokens_rotate_without_a_restart() {
    let project = Project::new(&[]);
    let fleet = Fleet::start(&project, "");
    let worker = fleet.worker("w", "");
    fleet.wait_for_workers(1);
    let old = project.outside("old.access");
    fs::copy(fleet.data.join("client.access"), &old).unwrap();
    let with_old = || fleet.ctl(&format!("--access {} workers", old.display()));

    fleet.coordinator_with("--rotate-tokens").finish().ok();
    assert_ne!(fs::read(&old).unwrap(), fs::read(fleet.data.join("client.access")).unwrap());
    fleet.ctl("workers").ok();
    with_old().ok();
    fleet.coordinator_with("--revoke-old-tokens").finish().ok();
    worker.finish().exits(2).says("revoked");
    with_old().exits(2).says("revoked");
    fleet.ctl("workers").ok();
}

#[test]
fn only_the_coordinators_own_authority_is_trusted() {
    let (project, other) = (Project::new(&[]), Project::new(&[]));
    let (fleet, impostor) = (Fleet::start(&project, ""), Fleet::start(&other, ""));
    let access = fs::read_to_string(fleet.data.join("client.access")).unwrap();
    project
        .write(project.outside("misled.access"), access.replace(&fleet.address, &impostor.address));
    fleet
        .ctl(&format!("--access {} workers", project.outside("misled.access").display()))
        .exits(2)
        .says("certificate");
}

#[test]
fn a_workers_owner_limits_the_paths_and_variables_of_batches() {
    let project = Project::new(&[]);
    let fleet = Fleet::start(&project, "");
    let _worker = fleet
        .worker("w", &format!("--allow-path {} --allow-env API_KEY", project.shared.display()));
    project.configure("touch done", [done()], json!({ "passEnv": ["API_KEY"] }));
    fleet.ctl("submit").ok();
    project.configure("touch done", [done()], json!({ "passEnv": ["CLOUD_TOKEN"] }));
    fleet.submit("");
    fleet.wait_for_status("--allow-env CLOUD_TOKEN");

    std::os::unix::fs::symlink(&project.home, project.shared.join("way-out")).unwrap();
    project.configure(
        "touch done",
        [done()],
        json!({ "sandbox": { "read": [project.shared.join("way-out")] } }),
    );
    fleet.submit("");
    fleet.wait_for_status("--allow-path");

    // The runs wait for a worker that may make them.
    assert_eq!(fleet.results().len(), 1);
    let _generous = fleet.worker("generous", "");
    let results =
        eventually("the other runs", || Some(fleet.results()).filter(|all| all.len() == 3));
    assert!(results[1..].iter().all(|run| run["worker"] == "generous" && run["outcome"] == "PASS"));
}

#[tokio::test]
async fn the_api_refuses_what_it_should() {
    let project = Project::new(&[]);
    project.configure("echo work > file", [command("true")], json!({}));
    let fleet = Fleet::start(&project, "--name 127.0.0.1:1,bench.example.com");
    let [client, worker] = ["client.access", "worker.access"]
        .map(|name| Access::read(&fleet.data.join(name)).unwrap());
    assert_eq!(client.address, "https://127.0.0.1:1");
    let [client, worker] = [client, worker]
        .map(|access| Access { address: format!("https://{}", fleet.address), ..access });

    let tls = ClientTlsConfig::new()
        .ca_certificate(Certificate::from_pem(client.ca_certificate.clone().unwrap()));
    let dial = |name: &str| {
        Endpoint::from_shared(client.address.clone())
            .unwrap()
            .tls_config(tls.clone().domain_name(name))
            .unwrap()
    };
    assert!(dial("other.example.com").connect().await.is_err());
    let mut bare = ClientServiceClient::new(dial("bench.example.com").connect().await.unwrap());
    assert_eq!(
        bare.list_workers(ListWorkersRequest {}).await.unwrap_err().code(),
        Code::Unauthenticated
    );
    let mut from_the_future = Request::new(ListWorkersRequest {});
    from_the_future
        .metadata_mut()
        .insert("authorization", format!("Bearer {}", client.token).parse().unwrap());
    from_the_future.metadata_mut().insert("thunderjar-protocol", "999".parse().unwrap());
    assert!(
        bare.list_workers(from_the_future)
            .await
            .unwrap_err()
            .message()
            .contains("install the same version")
    );

    let (client, worker) = (client.connect().unwrap(), worker.connect().unwrap());
    let id = BlobId::of(b"a log");
    assert_eq!(
        worker.put_blob(BlobKind::Artifact, &id, &b"something else"[..]).await.unwrap_err().code(),
        Code::InvalidArgument
    );
    assert_eq!(
        worker.put_blob(BlobKind::Asset, &id, &b"a log"[..]).await.unwrap_err().code(),
        Code::PermissionDenied
    );
    worker.put_blob(BlobKind::Artifact, &id, &b"a log"[..]).await.unwrap();
    let read = GetRequest { kind: BlobKind::Artifact.into(), id: id.to_string() };
    assert_eq!(worker.blobs().get(read.clone()).await.unwrap_err().code(), Code::PermissionDenied);
    client.blobs().get(read).await.unwrap();
    let oversized = SubmitRequest { batch_id: "b".into(), plan: vec![b' '; 65 << 20].into() };
    assert_eq!(client.client().submit(oversized).await.unwrap_err().code(), Code::OutOfRange);
}
