//! Closes the ports of the web and of git with Landlock, which knows ports and no addresses.

use std::{
    collections::BTreeSet,
    env, io,
    process::{Child, Command},
    sync::{LazyLock, mpsc},
    thread,
};

use anyhow::Result;
use landlock::{
    AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, path_beneath_rules,
};
use thunderjar_common::toolchains::TOOLCHAINS;
use url::Url;

use crate::sandbox::machine::PROXY_SETTINGS;

/// Tests listen on any port from here up.
const FIRST_OPEN: u16 = 1024;
const GIT: u16 = 9418;

fn empty_ruleset() -> Result<RulesetCreated> {
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    Ok(required.handle_access(AccessNet::ConnectTcp)?.handle_access(AccessFs::Refer)?.create()?)
}

/// From Linux 6.7.
pub fn are_supported() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| empty_ruleset().is_ok());
    *WORKS
}

/// Those of the worker's own proxies and package mirrors.
fn ports_in_settings() -> BTreeSet<u16> {
    let names = PROXY_SETTINGS.iter().chain(TOOLCHAINS.iter().flat_map(|it| it.variables));
    let values = Vec::from_iter(names.filter_map(|name| env::var(name).ok()));
    let port_of = |word: &str| {
        [word, &format!("http://{word}")].iter().find_map(|it| Url::parse(it).ok()?.port())
    };
    values.iter().flat_map(|value| value.split([' ', ',', '|'])).filter_map(port_of).collect()
}

fn restrict_this_thread() -> Result<()> {
    let closed = ports_in_settings();
    let open = (FIRST_OPEN..=u16::MAX).filter(|port| *port != GIT && !closed.contains(port));
    let rules =
        open.map(|port| Ok::<_, landlock::RulesetError>(NetPort::new(port, AccessNet::ConnectTcp)));
    // Each layer of rules forbids a move between folders, unless it allows that itself.
    let moves = path_beneath_rules(["/"], AccessFs::Refer);
    empty_ruleset()?.add_rules(rules)?.add_rules(moves)?.restrict_self()?;
    Ok(())
}

/// It takes a rule for each open port, so one thread is bound once, and starts every such process.
pub fn spawn(command: Command) -> io::Result<Child> {
    type Order = (Command, mpsc::Sender<io::Result<Child>>);
    static ORDERS: LazyLock<mpsc::Sender<Order>> = LazyLock::new(|| {
        let (sender, orders) = mpsc::channel::<Order>();
        thread::spawn(move || {
            let restricted = restrict_this_thread();
            for (mut command, answer) in orders {
                let ready =
                    restricted.as_ref().map_err(|error| io::Error::other(format!("{error:#}")));
                answer.send(ready.and_then(|()| command.spawn())).ok();
            }
        });
        sender
    });
    let (answer, spawned) = mpsc::channel();
    ORDERS.send((command, answer)).map_err(io::Error::other)?;
    spawned.recv().map_err(io::Error::other)?
}
