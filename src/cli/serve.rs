//! `kenaz serve`.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::{TcpListener, lookup_host};

use super::options::Serve;
use super::{Outcome, cache_folder};
use crate::build::failed;
use crate::error::{Code, Error, Result};
use crate::service::Service;
use crate::transport::http;
use crate::transport::token::Token;

pub async fn serve(service: Arc<Service>, options: Serve) -> Outcome {
    let listener = listen(&options).await?;
    let (token, origin) = match std::env::var_os("KENAZ_TOKEN") {
        Some(secret) => (Token::new(&secret.to_string_lossy())?, "KENAZ_TOKEN".into()),
        None => {
            let path = cache_folder()?.join("token");
            (Token::from_file(&path)?, path.display().to_string())
        }
    };
    let address = listener.local_addr().map_err(failed("find the server's address"))?;
    tracing::info!("listening on http://{address} with the token in {origin}");

    let warming = service.clone();
    tokio::spawn(async move { warming.warm().await.inspect_err(|error| tracing::warn!("{error}")) });
    Ok(http::serve(listener, service, token).await.map_err(failed("serve"))?)
}

async fn listen(Serve { listen, allow_remote }: &Serve) -> Result<TcpListener> {
    let refusal =
        |cause: &dyn std::fmt::Display| Error::new(Code::BadRequest, format!("cannot listen on {listen}: {cause}"));
    let addresses: Vec<SocketAddr> = lookup_host(listen).await.map_err(|error| refusal(&error))?.collect();
    if !allow_remote && !addresses.iter().all(|address| address.ip().to_canonical().is_loopback()) {
        return Err(refusal(
            &"it is beyond loopback, where the token travels unencrypted; --allow-remote permits that",
        ));
    }
    TcpListener::bind(&addresses[..]).await.map_err(|error| refusal(&error))
}
