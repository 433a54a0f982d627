//! The HTTP door. `docs/http.md` describes it.

use std::sync::Arc;

use axum::Router;
use axum::body::{Bytes, HttpBody};
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Json, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;

use super::token::Token;
use crate::error::{Code, Error, Result};
use crate::service::protocol::{HealthReply, RunRequest};
use crate::service::{Fault, Service};

pub const MOST_BODY_BYTES: usize = 256 << 20;

/// Room for all of a reply but its results, so that those are copied once.
const USUAL_ACCOUNT_BYTES: usize = 1 << 10;

struct Door {
    service: Arc<Service>,
    token: Token,
}

/// Answers until the future is dropped.
pub async fn serve(listener: TcpListener, service: Arc<Service>, token: Token) -> std::io::Result<()> {
    let router = Router::new()
        .route("/v1/health", get(health))
        .route("/v1/run", post(run))
        .fallback(async |method, uri| no_route(StatusCode::NOT_FOUND, method, uri))
        .method_not_allowed_fallback(async |method, uri| no_route(StatusCode::METHOD_NOT_ALLOWED, method, uri))
        .layer(DefaultBodyLimit::max(MOST_BODY_BYTES))
        .with_state(Arc::new(Door { service, token }));
    // A connection that refuses the option still works.
    axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), router).await
}

async fn health() -> Json<HealthReply> {
    Json(HealthReply { status: "ok", version: env!("CARGO_PKG_VERSION") })
}

async fn run(State(door): State<Arc<Door>>, request: Request) -> Result<Response, Refusal> {
    let Door { service, token } = &*door;
    authorise(token, request.headers())?;
    let body = receive(request).await?;
    let reply = service.run(service.convert(body.len(), move || parse(&body)).await??).await?;
    let bytes = reply.results.iter().map(|result| result.get().len()).sum();
    let write = move || {
        let mut json = Vec::with_capacity(bytes + USUAL_ACCOUNT_BYTES);
        serde_json::to_writer(&mut json, &reply).expect("plain data serialises");
        json
    };
    let json = service.convert(bytes, write).await?;
    Ok(([(CONTENT_TYPE, "application/json")], json).into_response())
}

fn authorise(token: &Token, headers: &HeaderMap) -> Result<()> {
    let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match credentials {
        Some((scheme, shown)) if scheme.eq_ignore_ascii_case("bearer") && token.accepts(shown.trim()) => Ok(()),
        _ => Err(Error::new(Code::Unauthorized, "this needs the server's token, as `Authorization: Bearer TOKEN`")),
    }
}

async fn receive(request: Request) -> Result<Bytes, Refusal> {
    let too_large = || {
        let error = Error::new(Code::LimitExceeded, format!("a body may have at most {} MiB", MOST_BODY_BYTES >> 20));
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, error.into())
    };
    if request.body().size_hint().lower() > MOST_BODY_BYTES as u64 {
        return Err(too_large());
    }
    Bytes::from_request(request, &()).await.map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        _ => Error::new(Code::BadRequest, rejection.body_text()).into(),
    })
}

fn parse(body: &[u8]) -> Result<RunRequest> {
    let malformed = |cause: &dyn std::fmt::Display| Error::new(Code::BadRequest, format!("malformed request: {cause}"));
    let mut json = serde_json::Deserializer::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
    let request = serde_path_to_error::deserialize(&mut json).map_err(|error| {
        // Python writes these without quotes unless it is told not to.
        let in_values = error.inner().is_syntax() && error.path().to_string().starts_with("args");
        let advice = r#"; NaN and the infinities are the strings "NaN", "Infinity" and "-Infinity""#;
        malformed(&format_args!("{error}{}", if in_values { advice } else { "" }))
    })?;
    json.end().map_err(|error| malformed(&error))?;
    Ok(request)
}

fn no_route(status: StatusCode, method: Method, uri: Uri) -> Refusal {
    let message = format!("there is no {method} {}; the routes are POST /v1/run and GET /v1/health", uri.path());
    Refusal(status, Error::new(Code::BadRequest, message).into())
}

struct Refusal(StatusCode, Fault);

impl<F: Into<Fault>> From<F> for Refusal {
    fn from(fault: F) -> Self {
        let fault = fault.into();
        let status = match fault.code() {
            Code::BadRequest => StatusCode::BAD_REQUEST,
            Code::Unauthorized => StatusCode::UNAUTHORIZED,
            Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self(status, fault)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, reply) = (self.0, self.1.reply());
        if status.is_server_error() {
            tracing::error!("{}", reply.error.first);
        }
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, Json(reply)).into_response()
    }
}
