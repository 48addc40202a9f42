//! Every call, health and reflection included, must show a token.

use thunderjar_common::connect::PROTOCOL_HEADER;
use thunderjar_proto::PROTOCOL_VERSION;
use tonic::{Request, Status, metadata::MetadataMap, service::Interceptor};

use crate::credentials::{Role, Tokens};

#[derive(Clone)]
pub struct Authenticate(pub Tokens);

impl Interceptor for Authenticate {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let role = role_in(request.metadata(), &self.0)?;
        if let Some(theirs) =
            request.metadata().get(PROTOCOL_HEADER).filter(|v| *v != PROTOCOL_VERSION)
        {
            return Err(Status::failed_precondition(format!(
                "this program speaks protocol {} and the coordinator (Thunderjar {}) speaks {PROTOCOL_VERSION}; install the same version on both",
                theirs.to_str().unwrap_or("?"),
                env!("CARGO_PKG_VERSION"),
            )));
        }
        request.extensions_mut().insert(role);
        Ok(request)
    }
}

pub fn role_in(metadata: &MetadataMap, tokens: &Tokens) -> Result<Role, Status> {
    let token = metadata
        .get("authorization")
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    // A token that is not known may be from a rotation of a moment ago.
    let role = |token| {
        tokens.role_of(token).or_else(|| tokens.reload().ok().and_then(|()| tokens.role_of(token)))
    };
    token.and_then(role).ok_or_else(|| {
        Status::unauthenticated(
            "the token is missing, wrong or revoked; copy a fresh access file from the coordinator",
        )
    })
}

/// The request's message, if its token is of this role.
pub fn only<T>(role: Role, request: Request<T>) -> Result<T, Status> {
    require(role, request.extensions().get().copied())?;
    Ok(request.into_inner())
}

pub fn require(role: Role, shown: Option<Role>) -> Result<(), Status> {
    if shown == Some(role) {
        return Ok(());
    }
    Err(Status::permission_denied(format!(
        "this token may not do that; use {}",
        role.access_file()
    )))
}
