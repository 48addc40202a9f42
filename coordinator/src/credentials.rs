//! The certificate authority, the tokens and the access files that hand them out.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, RwLock},
};

use anyhow::{Context, Result};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use thunderjar_common::{
    connect::{Access, CLIENT_ACCESS_FILE, TOKENS_FILE, WORKER_ACCESS_FILE},
    durable,
    ids::random_text,
};
use tonic::transport::Identity;

const AUTHORITY_FILE: &str = "authority.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Client,
    Worker,
}

impl Role {
    pub fn access_file(self) -> &'static str {
        match self {
            Self::Client => CLIENT_ACCESS_FILE,
            Self::Worker => WORKER_ACCESS_FILE,
        }
    }
}

/// Each role's valid tokens, the newest first.
#[derive(Default, Serialize, Deserialize)]
struct TokenLists {
    client: Vec<String>,
    worker: Vec<String>,
}

impl TokenLists {
    fn issue(&mut self) {
        for list in [&mut self.client, &mut self.worker] {
            list.insert(0, random_text(52));
        }
    }

    fn by_role(&self) -> [(Role, &[String]); 2] {
        [(Role::Client, &self.client), (Role::Worker, &self.worker)]
    }

    fn write_access_files(
        &self,
        folder: &Path,
        address: &str,
        ca_certificate: Option<&str>,
    ) -> Result<()> {
        for (role, tokens) in self.by_role() {
            let access = Access {
                address: address.to_owned(),
                token: tokens
                    .first()
                    .context("a role has no token; delete tokens.json to get new ones")?
                    .clone(),
                ca_certificate: ca_certificate.map(str::to_owned),
            };
            let (path, text) = (folder.join(role.access_file()), access.to_text()?);
            if fs::read_to_string(&path).ok().as_ref() != Some(&text) {
                durable::write(&path, text.as_bytes())?;
            }
        }
        Ok(())
    }
}

fn read_or_create<T: Serialize + for<'a> Deserialize<'a>>(
    path: &Path,
    create: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if let Some(bytes) = durable::if_found(fs::read(path))? {
        return serde_json::from_slice(&bytes).with_context(|| {
            format!("{} is damaged; delete it and hand out new access files", path.display())
        });
    }
    let value = create()?;
    durable::write(path, &serde_json::to_vec(&value)?)?;
    Ok(value)
}

#[derive(Clone)]
pub struct Tokens {
    folder: PathBuf,
    lists: Arc<RwLock<TokenLists>>,
}

impl Tokens {
    pub fn open(folder: &Path) -> Result<Self> {
        let lists = read_or_create(&folder.join(TOKENS_FILE), || {
            let mut lists = TokenLists::default();
            lists.issue();
            Ok(lists)
        })?;
        Ok(Self { folder: folder.to_owned(), lists: Arc::new(RwLock::new(lists)) })
    }

    /// Takes up a rotation.
    pub fn reload(&self) -> Result<()> {
        let lists = serde_json::from_slice(&fs::read(self.folder.join(TOKENS_FILE))?)?;
        *self.lists.write().expect("no holder panics") = lists;
        Ok(())
    }

    pub fn role_of(&self, token: &str) -> Option<Role> {
        let lists = self.lists.read().expect("no holder panics");
        let matches = |valid: &String| bool::from(valid.as_bytes().ct_eq(token.as_bytes()));
        lists
            .by_role()
            .into_iter()
            .find(|(_, tokens)| tokens.iter().any(matches))
            .map(|(role, _)| role)
    }

    pub fn write_access_files(&self, address: &str, ca_certificate: Option<&str>) -> Result<()> {
        self.lists.read().expect("no holder panics").write_access_files(
            &self.folder,
            address,
            ca_certificate,
        )
    }
}

/// Puts new tokens in the access files, or, with `revoke_old`, withdraws all but the newest.
/// A running coordinator takes either up within a second.
pub fn rotate_tokens(folder: &Path, revoke_old: bool) -> Result<()> {
    let access = Access::read(&folder.join(CLIENT_ACCESS_FILE))?;
    let path = folder.join(TOKENS_FILE);
    let mut lists: TokenLists = serde_json::from_slice(&fs::read(&path)?)?;
    if revoke_old {
        lists.client.truncate(1);
        lists.worker.truncate(1);
    } else {
        lists.issue();
    }
    durable::write(&path, &serde_json::to_vec(&lists)?)?;
    lists.write_access_files(folder, &access.address, access.ca_certificate.as_deref())
}

/// Lasts as long as the data folder, so access files outlive changes of name and certificate.
#[derive(Serialize, Deserialize)]
pub struct Authority {
    pub certificate: String,
    key: String,
}

impl Authority {
    fn params() -> CertificateParams {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Thunderjar authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params
    }

    pub fn open(folder: &Path) -> Result<Self> {
        read_or_create(&folder.join(AUTHORITY_FILE), || {
            let key = KeyPair::generate()?;
            Ok(Self {
                certificate: Self::params().self_signed(&key)?.pem(),
                key: key.serialize_pem(),
            })
        })
    }

    /// A server certificate for these host names and addresses. Its key never leaves memory.
    pub fn issue(&self, names: Vec<String>) -> Result<Identity> {
        let issuer = Issuer::new(Self::params(), KeyPair::from_pem(&self.key)?);
        let mut params =
            CertificateParams::new(names).context("a name is not a host name or an IP address")?;
        params.distinguished_name.push(DnType::CommonName, "Thunderjar coordinator");
        let key = KeyPair::generate()?;
        Ok(Identity::from_pem(params.signed_by(&key, &issuer)?.pem(), key.serialize_pem()))
    }
}
