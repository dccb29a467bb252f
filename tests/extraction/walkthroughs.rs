//! Types each `sh` block of a page into one shell, while buyers order. A `text` block is what the
//! block before it must come to print, numbers and spacing aside.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Stdio;
use std::{env, fs};

use banyan_testkit::{ADMIN_KEY, Server, Traffic, eventually, free_port};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::BANYAN;

const DONE: &str = "-- done --";

struct Shell {
    bash: Child,
    /// Also the process group of all that it starts.
    pid: u32,
    output: Lines<BufReader<ChildStdout>>,
}

impl Shell {
    fn open(folder: &Path, listen: &str) -> Self {
        let path = format!("{}:{}", Path::new(BANYAN).parent().unwrap().display(), env::var("PATH").unwrap());
        let mut bash = Command::new("bash");
        bash.args(["-eo", "pipefail"])
            .current_dir(folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        bash.env("PATH", path).env("BANYAN__SERVER__LISTEN", listen).env("no_proxy", "*").env_remove("DATABASE_URL");
        let mut bash = bash.spawn().unwrap();
        Self { output: BufReader::new(bash.stdout.take().unwrap()).lines(), pid: bash.id().unwrap(), bash }
    }

    async fn run(&mut self, commands: &str) -> String {
        // Should it stop at a failure, its children would keep the output open.
        let script = format!("trap 'echo {DONE} $?' EXIT\n{{\n{commands}\n}} </dev/null 2>&1\necho; echo {DONE}\n");
        self.bash.stdin.as_mut().unwrap().write_all(script.as_bytes()).await.unwrap();
        let mut printed = String::new();
        while let Some(line) = self.output.next_line().await.unwrap().filter(|line| line != DONE) {
            assert!(!line.contains(DONE), "this failed:\n{commands}\n{printed}{line}");
            printed += &(line + "\n");
        }
        printed
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        std::process::Command::new("kill").args(["-KILL", "--", &format!("-{}", self.pid)]).status().unwrap();
    }
}

fn gist(text: &str) -> String {
    let words = text.split(|it: char| it.is_whitespace() || it.is_ascii_digit()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

async fn follow(page: &str) {
    // Lends its folder and port to the page's own server, and clears up its private Postgres.
    let shop = Server::new(BANYAN, None);
    let (folder, listen) = (shop.folder(), shop.url().trim_start_matches("http://"));
    fs::remove_file(folder.join("banyan.toml")).unwrap();
    fs::create_dir(folder.join(".banyan")).unwrap();
    fs::write(folder.join(".banyan/admin_key"), ADMIN_KEY).unwrap();
    symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples"), folder.join("examples")).unwrap();
    let page = page.replace("8081", "<1>").replace("8082", "<2>").replace("127.0.0.1:8080", listen);
    let page = page.replace("<1>", &free_port().to_string()).replace("<2>", &free_port().to_string());

    let blocks: Vec<_> = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect();
    let mut steps =
        blocks.iter().enumerate().filter(|(_, (language, _))| *language == "sh").map(|(at, (_, commands))| {
            (*commands, blocks.get(at + 1).filter(|(language, _)| *language == "text").map(|(_, shown)| *shown))
        });
    let mut shell = Shell::open(folder, listen);
    shell.run(steps.next().unwrap().0).await;
    let traffic = Traffic::start(&shop, &shop.shelve_many(5).await, 2);
    for (commands, shown) in steps {
        eventually(commands, async || {
            let printed = shell.run(commands).await;
            println!("{commands}{printed}");
            shown.into_iter().flat_map(str::lines).all(|line| gist(&printed).contains(&gist(line)))
        })
        .await;
        traffic.flows(3).await;
    }
    let outcome = traffic.stop().await;
    assert_eq!(outcome.failures, [""; 0]);
    shop.balance(&outcome.promised).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn payments_moves_out_and_back() {
    follow(include_str!("../../docs/extraction.md")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn shadowing_finds_the_mistake_in_a_python_service() {
    follow(include_str!("../../docs/another-language.md")).await;
}
