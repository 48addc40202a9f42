//! Access files, and the connections that they open.

use std::{fs, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use thunderjar_proto::{
    PROTOCOL_VERSION, blob_service_client::BlobServiceClient,
    client_service_client::ClientServiceClient, worker_service_client::WorkerServiceClient,
};
use tonic::{
    Code, Request, Status,
    metadata::{Ascii, MetadataValue},
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint},
};

use crate::limits::MESSAGE_BYTES;

pub const PROTOCOL_HEADER: &str = "thunderjar-protocol";
/// Only a coordinator's own data folder has it.
pub const TOKENS_FILE: &str = "tokens.json";
pub const CLIENT_ACCESS_FILE: &str = "client.access";
pub const WORKER_ACCESS_FILE: &str = "worker.access";

/// Everything that one role needs to reach a coordinator. It has no `Debug`, so it is never logged.
#[derive(Clone, Serialize, Deserialize)]
pub struct Access {
    /// `https://host:port`, or `unix://path` for a local coordinator.
    pub address: String,
    pub token: String,
    /// PEM. Only this authority is trusted.
    pub ca_certificate: Option<String>,
}

impl Access {
    pub fn read(path: &Path) -> Result<Self> {
        let next_step = "copy it from the coordinator's data folder";
        let text = fs::read_to_string(path).with_context(|| {
            format!("cannot read the access file {}; {next_step}", path.display())
        })?;
        // The parser's own error would quote the token.
        toml::from_str(&text)
            .ok()
            .with_context(|| format!("{} is not an access file; {next_step}", path.display()))
    }

    pub fn to_text(&self) -> Result<String> {
        Ok(toml::to_string(self)?)
    }

    /// Dials on first use, and again after each loss.
    pub fn connect(&self) -> Result<Connection> {
        let mut endpoint = Endpoint::from_shared(self.address.clone()).with_context(|| {
            format!("the access file's address {:?} is not valid", self.address)
        })?;
        if !self.address.starts_with("unix://") {
            ensure!(
                self.address.starts_with("https://"),
                "the access file's address must start with https://"
            );
            let pem =
                self.ca_certificate.as_ref().context("the access file has no CA certificate")?;
            endpoint = endpoint
                .tls_config(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)))?
                .connect_timeout(Duration::from_secs(5));
        }
        // A local coordinator can fall silent too, if its process is stopped.
        let endpoint = endpoint
            .http2_keep_alive_interval(Duration::from_secs(5))
            .keep_alive_timeout(Duration::from_secs(10));
        let mut bearer: MetadataValue<Ascii> = format!("Bearer {}", self.token).parse()?;
        bearer.set_sensitive(true);
        Ok(Connection(InterceptedService::new(endpoint.connect_lazy(), BearerToken(bearer))))
    }
}

#[derive(Clone)]
pub struct BearerToken(MetadataValue<Ascii>);

impl Interceptor for BearerToken {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        request
            .metadata_mut()
            .insert(PROTOCOL_HEADER, MetadataValue::from_static(PROTOCOL_VERSION));
        Ok(request)
    }
}

type Transport = InterceptedService<Channel, BearerToken>;

#[derive(Clone)]
pub struct Connection(Transport);

impl Connection {
    pub fn client(&self) -> ClientServiceClient<Transport> {
        ClientServiceClient::new(self.0.clone()).max_decoding_message_size(MESSAGE_BYTES)
    }

    pub fn worker(&self) -> WorkerServiceClient<Transport> {
        WorkerServiceClient::new(self.0.clone()).max_decoding_message_size(MESSAGE_BYTES)
    }

    pub fn blobs(&self) -> BlobServiceClient<Transport> {
        BlobServiceClient::new(self.0.clone()).max_decoding_message_size(MESSAGE_BYTES)
    }
}

/// Whether the call failed on the way, so that the same call may work later.
pub fn is_outage(status: &Status) -> bool {
    matches!(
        status.code(),
        Code::Unavailable
            | Code::Unknown
            | Code::Cancelled
            | Code::Internal
            | Code::DeadlineExceeded
    )
}

/// Waits before dialling again: longer after each failure, and at random so that a fleet does not
/// come back all at once.
pub async fn pause_after(failures: u32) {
    let longest = 20u64 << failures.min(7);
    tokio::time::sleep(Duration::from_millis(rand::random_range(longest / 2..=longest))).await;
}

/// Makes a call until it gets an answer, through any outage.
pub async fn until_answered<T, F>(mut call: impl FnMut() -> F) -> Result<T, Status>
where
    F: Future<Output = Result<T, Status>>,
{
    let mut failures = 0;
    loop {
        match call().await {
            Err(status) if is_outage(&status) => pause_after(failures).await,
            answer => return answer,
        }
        failures += 1;
    }
}
