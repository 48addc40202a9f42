//! Peers that know more, or less, than this build. `cli/tests/python` has a client in Python.

use std::{fs, pin::Pin};

use serde_json::json;
use thunderjar_common::{
    connect::Access,
    fleet::{Capabilities, WorkerReport},
    plan::RunSpec,
    result::{ErrorKind, Execution},
};
use thunderjar_proto::{
    DeliverRequest, DeliverResponse, LinkRequest, LinkResponse, Start, SubmitRequest, Wire,
    link_request::Message,
    link_response::Order,
    worker_service_server::{WorkerService, WorkerServiceServer},
};
use tokio::sync::mpsc;
use tokio_stream::{Stream, StreamExt, wrappers::UnixListenerStream};
use tonic::{Request, Response, Status, Streaming};

use crate::support::{Background, Fleet, Project, binary, done, eventually};

/// Field 200, with the number 1 in it.
const UNKNOWN_FIELD: [u8; 3] = [0xc0, 0x0c, 0x01];

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_gets_no_run_with_a_setting_or_a_preset_that_it_does_not_know() {
    let project = Project::new(&[]);
    let fleet = Fleet::start(&project, "");
    let mut capabilities = Capabilities::with([]);
    capabilities
        .spec_parts
        .retain(|part| !part.contains("before_run") && !part.contains("HISTORY_FULL"));
    let report = WorkerReport::idle("old".parse().unwrap(), "old".parse().unwrap(), 1);
    let messages =
        [Message::Capabilities(capabilities.to_wire()), Message::Report(report.to_wire())];
    let requests =
        tokio_stream::iter(messages.map(|message| LinkRequest { message: Some(message) }));
    let connection = Access::read(&fleet.data.join("worker.access")).unwrap().connect().unwrap();
    let mut orders = connection
        .worker()
        .link(requests.chain(tokio_stream::pending()))
        .await
        .unwrap()
        .into_inner();

    for (more, reason) in [
        (
            json!({ "commands": { "beforeRun": "true" } }),
            "worker old does not know the setting Environment.before_run",
        ),
        (json!({ "history": "full" }), "worker old does not know the setting History.HISTORY_FULL"),
        (
            json!({ "commands": { "harnesses": { "agent": { "preset": "codex" } } } }),
            "worker old has no preset codex",
        ),
    ] {
        project.configure("true", [done()], more);
        // The base check has no harness, so this worker could take it.
        fleet.submit("--no-base-check");
        fleet.wait_for_status(reason);
    }
    project.configure(
        "true",
        [done()],
        json!({ "sandbox": null, "commands": { "setup": ": known" } }),
    );
    fleet.submit("");
    let Some(Order::Start(start)) = orders.message().await.unwrap().unwrap().order else {
        panic!()
    };
    assert_eq!(RunSpec::from_wire(&start.spec).unwrap().environment.setup.unwrap(), ": known");

    let client = Access::read(&fleet.data.join("client.access")).unwrap().connect().unwrap();
    let request = SubmitRequest { batch_id: "b".into(), plan: UNKNOWN_FIELD.to_vec().into() };
    let refusal = client.client().submit(request).await.unwrap_err();
    assert!(refusal.message().contains("field 200 is not known"), "{refusal}");
}

/// Orders one run with a field from the future, and passes on what is delivered.
struct NewerCoordinator(mpsc::UnboundedSender<Execution>);

#[tonic::async_trait]
impl WorkerService for NewerCoordinator {
    type LinkStream = Pin<Box<dyn Stream<Item = Result<LinkResponse, Status>> + Send>>;

    async fn link(
        &self,
        request: Request<Streaming<LinkRequest>>,
    ) -> Result<Response<Self::LinkStream>, Status> {
        let start = Start { attempt_id: "b-0-1".into(), spec: UNKNOWN_FIELD.to_vec().into() };
        let order = tokio_stream::once(Ok(LinkResponse { order: Some(Order::Start(start)) }));
        Ok(Response::new(Box::pin(order.chain(request.into_inner().filter_map(|_| None)))))
    }

    async fn deliver(
        &self,
        request: Request<DeliverRequest>,
    ) -> Result<Response<DeliverResponse>, Status> {
        self.0.send(Execution::from_wire(&request.get_ref().execution)?).unwrap();
        Ok(Response::new(DeliverResponse {}))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_delivers_an_error_for_a_spec_that_it_cannot_wholly_read() {
    let project = Project::new(&[]);
    let [socket, access] = ["socket", "worker.access"].map(|name| project.outside(name));
    let incoming = UnixListenerStream::new(tokio::net::UnixListener::bind(&socket).unwrap());
    let (sender, mut delivered) = mpsc::unbounded_channel();
    let service = WorkerServiceServer::new(NewerCoordinator(sender));
    tokio::spawn(tonic::transport::Server::builder().serve_with_incoming(service, incoming));
    fs::write(&access, format!("address = 'unix://{}'\ntoken = 't'\n", socket.display())).unwrap();

    let mut worker = project.program(binary("thunderjar-worker"));
    let _worker = Background::start(
        worker.arg("--access").arg(access).arg("--data").arg(project.outside("w")),
    );
    let error = eventually("a delivery", || delivered.try_recv().ok()).error.unwrap();
    assert_eq!(error.kind, ErrorKind::Unsupported);
    assert!(error.message.contains("field 200 is not known"), "{error}");
}

#[test]
fn a_result_has_the_same_fields_as_a_message_and_as_it_is_stored() {
    let project = Project::new(&[]);
    let agent = r#"echo '{ "inputTokens": 0, "outputTokens": 7, "costUsd": 0.25 }' > $THUNDERJAR_USAGE_FILE; echo x > x"#;
    let stored = project.grade(agent, [done(), done()], json!({}));
    assert_eq!(stored["usage"]["inputTokens"], 0);
    assert_eq!(project.thunderjar(&format!("show {} --format json", stored["id"])).json(), stored);
}

#[test]
fn a_plan_that_cannot_be_read_costs_only_its_own_batch() {
    let project = Project::new(&[]);
    project.configure("touch done # the first", [done()], json!({}));
    let mut fleet = Fleet::start(&project, "");
    let damaged = fleet.submit("");
    fleet.coordinator = None;
    let documents = fleet.data.join("documents");
    fs::write(
        &documents,
        fs::read_to_string(&documents).unwrap().replacen("\"arms\"", "\"arMs\"", 1),
    )
    .unwrap();
    fleet.restart();

    let why = format!("batch {damaged} cannot be read");
    fleet.wait_for_status(&why);
    fleet.ctl(&format!("resume {damaged}")).exits(2).says(&why).says("damaged");
    fleet.ctl(&format!("cancel {damaged}")).exits(2).says("--force");
    fleet.ctl(&format!("cancel {damaged} --force")).ok();
    assert!(!fleet.ctl("status").ok().stdout.contains(&damaged));
    let _worker = fleet.worker("w", "");
    fleet.ctl("submit").ok().says("1 passed");
}
