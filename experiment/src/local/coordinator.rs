//! The coordinator of one checkout. sled admits one process, so commands share one in the
//! background. It is this same program, and it exits soon after its last client.

use std::{
    fs::{
        File, {self},
    },
    io::Write,
    path::{Path, PathBuf},
    pin::pin,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use thunderjar_common::{
    connect::{Access, CLIENT_ACCESS_FILE, Connection, WORKER_ACCESS_FILE},
    durable::create_own_dir,
    held_folder::HeldFolder,
    ids::Digest,
};
use thunderjar_coordinator::{Listen, Options, StoreBusy};
use thunderjar_proto::KeepAliveResponse;
use tokio::{
    net::UnixStream,
    signal::unix::{SignalKind, signal},
    time::timeout,
};
use tonic::{Code, Streaming};

use crate::{client::Client, helpers::helper_program, local::DataFolders};

const LOG_FILE: &str = "coordinator.log";
const SERVE_ARGUMENT: &str = "--serve-local-store";
/// The background process exits with this once it has written why to its log.
const CANNOT_SERVE: i32 = 2;

const LINGER: Duration = Duration::from_secs(5);
/// After this long, the user is told what the command is waiting for.
const QUIET_WAIT: Duration = Duration::from_secs(3);
const START_PATIENCE: Duration = Duration::from_secs(60);

/// A socket's path may have about 100 bytes, which a repository's own may exceed.
fn socket_path(store: &Path) -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/thunderjar-{user}"));
    create_own_dir(&folder)?;
    Ok(folder.join(Digest::of(&store.as_os_str()).as_str()))
}

/// In the background process it does not return.
pub fn serve_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|argument| argument != SERVE_ARGUMENT) {
        return;
    }
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(2).enable_all().build().map_err(anyhow::Error::from);
    let store = arguments.next().unwrap_or_default().into();
    let served = runtime.and_then(|runtime| {
        let served = runtime.block_on(serve(store));
        runtime.shutdown_background();
        served
    });
    if let Err(error) = &served {
        // Standard error is the log.
        writeln!(std::io::stderr(), "{error:#}").ok();
    }
    std::process::exit(if served.is_ok() { 0 } else { CANNOT_SERVE });
}

async fn serve(store: PathBuf) -> Result<()> {
    // It must outlive the terminal of the command that happened to start it.
    rustix::process::setsid().ok();
    let listen = Listen::Socket { path: socket_path(&store)?, linger: LINGER };
    // Commands in a renamed checkout look for another socket, and would find the store busy.
    let folder = HeldFolder::open(&store)?;
    let options =
        Options { data: store, listen, lost_after: Duration::from_mins(2), metrics_listen: None };
    let mut terminate = signal(SignalKind::terminate())?;
    // Standard error is the log, which the command that started this passes on.
    let say = |repair: &str| drop(writeln!(std::io::stderr(), "{repair}"));
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            () = folder.until_it_leaves() => {}
        }
    };
    match thunderjar_coordinator::serve(options, say, stop).await {
        Err(error) if error.is::<StoreBusy>() => Ok(()),
        served => served,
    }
}

/// The address in the file may be another checkout's, if this one was copied from it.
fn access(store: &Path, file: &str) -> Result<Access> {
    Ok(Access {
        address: format!("unix://{}", socket_path(store)?.display()),
        ..Access::read(&store.join(file))?
    })
}

pub fn worker_connection(data: &DataFolders) -> Result<Connection> {
    access(&data.store_dir(), WORKER_ACCESS_FILE)?.connect()
}

/// A client of the store's coordinator, which is kept running for as long as this process is.
pub async fn connect(data: &DataFolders) -> Result<Client> {
    helper_program()?;
    let store = data.create_store_dir()?;
    let (client, mut stream) = reach(&store).await?;
    let folder = HeldFolder::open(&store)?;
    tokio::spawn(async move {
        loop {
            while let Ok(Some(_)) = stream.message().await {}
            if folder.has_left() {
                return;
            }
            match reach(&store).await {
                Ok(again) => stream = again.1,
                Err(error) => {
                    tracing::error!("{error:#}");
                    tokio::time::sleep(Duration::from_secs(5)).await;
                }
            }
        }
    });
    Ok(client)
}

async fn reach(store: &Path) -> Result<(Client, Streaming<KeepAliveResponse>)> {
    let mut reaching = pin!(reach_or_start(store));
    if let Ok(reached) = timeout(QUIET_WAIT, &mut reaching).await {
        return reached;
    }
    tracing::warn!("still waiting: {}", explain_silence(store).await);
    match timeout(START_PATIENCE - QUIET_WAIT, reaching).await {
        Ok(reached) => reached,
        Err(_) => bail!("{}", explain_silence(store).await),
    }
}

/// The system accepts a connection for a stopped process too, and names that process.
async fn explain_silence(store: &Path) -> String {
    let listener =
        async { UnixStream::connect(socket_path(store).ok()?).await.ok()?.peer_cred().ok()?.pid() };
    match listener.await {
        Some(pid) => format!(
            "the store's coordinator, process {pid}, does not answer; if it was stopped, `kill -CONT {pid}` lets it go on, and `kill -KILL {pid}` loses no result"
        ),
        None => format!(
            "the store's coordinator has not started; look at {}",
            store.join(LOG_FILE).display()
        ),
    }
}

async fn reach_or_start(store: &Path) -> Result<(Client, Streaming<KeepAliveResponse>)> {
    let log = store.join(LOG_FILE);
    let (started, mut child) = (Instant::now(), None::<Child>);
    socket_path(store)?;
    loop {
        if let Ok(access) = access(store, CLIENT_ACCESS_FILE) {
            let client = Client::new(&access, None)?;
            match client.keep_alive().await {
                Ok(stream) => {
                    let repairs =
                        child.and_then(|_| fs::read_to_string(&log).ok()).unwrap_or_default();
                    repairs.lines().for_each(|repair| tracing::warn!("{repair}"));
                    return Ok((client, stream));
                }
                Err(status) if status.code() == Code::FailedPrecondition => {
                    bail!(
                        "another version of Thunderjar is using this repository's store; wait for it to finish"
                    )
                }
                Err(_) => {}
            }
        }
        match child.as_mut().map(Child::try_wait).transpose()? {
            Some(None) => {}
            Some(Some(status)) if status.code() == Some(CANNOT_SERVE) => {
                let why = fs::read_to_string(&log)?;
                // It could not even write its log.
                ensure!(
                    !why.is_empty(),
                    "cannot open the store in {}; free some space on its disk",
                    store.display()
                );
                bail!("{}", why.trim());
            }
            // It found the store busy: another coordinator is starting, or leaving.
            _ => child = Some(spawn(store, &log)?),
        }
        tokio::time::sleep(
            started.elapsed().clamp(Duration::from_millis(4), Duration::from_millis(200)) / 4,
        )
        .await;
    }
}

fn spawn(store: &Path, log: &Path) -> Result<Child> {
    let mut command = Command::new(helper_program()?);
    command.arg(SERVE_ARGUMENT).arg(store).env_clear().current_dir("/");
    Ok(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(log)?).spawn()?)
}
