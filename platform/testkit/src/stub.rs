use std::io;

use axum::Router;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// A server on loopback that answers as the test says, until it is dropped.
pub struct Stub {
    pub url: String,
    task: JoinHandle<io::Result<()>>,
}

impl Stub {
    pub async fn serving(routes: Router) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", socket.local_addr().unwrap());
        Self { url, task: tokio::spawn(axum::serve(socket, routes).into_future()) }
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        self.task.abort();
    }
}
