//! The rules of the crate graph.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;

#[derive(Clone, Deserialize)]
struct Workspace {
    workspace_root: String,
    packages: Vec<Package>,
}

#[derive(Clone, Deserialize)]
struct Package {
    name: String,
    manifest_path: String,
    dependencies: Vec<Dependency>,
}

#[derive(Clone, Deserialize)]
struct Dependency {
    name: String,
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Module(&'a str),
    Api(&'a str),
    Platform,
    App,
}

impl Workspace {
    fn read() -> Self {
        let mut cargo = Command::new(env!("CARGO"));
        let output = cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn part<'a>(&self, package: &'a Package) -> Part<'a> {
        let path = Path::new(&package.manifest_path).strip_prefix(&self.workspace_root).unwrap();
        match path.iter().map(|name| name.to_str().unwrap()).collect::<Vec<_>>()[..] {
            ["modules", module, "api", _] => Part::Api(module),
            ["modules", module, ..] => Part::Module(module),
            ["platform" | "migrations", ..] => Part::Platform,
            _ => Part::App,
        }
    }

    fn violations(&self) -> Vec<String> {
        let (mut violations, mut uses) = (Vec::new(), BTreeSet::new());
        for from in &self.packages {
            for to in self.packages.iter().filter(|to| from.dependencies.iter().any(|it| it.name == to.name)) {
                let rule = match (self.part(from), self.part(to)) {
                    (Part::App, _) | (_, Part::Platform) => continue,
                    (Part::Module(user) | Part::Api(user), Part::Api(used)) => {
                        uses.extend((user != used).then_some((user, used)));
                        continue;
                    }
                    (Part::Platform, _) => "the platform knows no module",
                    _ => "a module is known only by its API",
                };
                violations.push(format!("{} uses {}, but {rule}", from.name, to.name));
            }
        }
        // Peel off both ends of every chain. What stays is part of a cycle.
        let is_inner = |uses: &BTreeSet<(&str, &str)>, (user, used): (&str, &str)| {
            uses.iter().any(|other| other.0 == used) && uses.iter().any(|other| other.1 == user)
        };
        while let Some(end) = uses.iter().copied().find(|each| !is_inner(&uses, *each)) {
            uses.remove(&end);
        }
        violations.extend(uses.iter().map(|(user, used)| format!("{user} uses {used} in a cycle")));
        violations
    }
}

#[test]
fn modules_know_each_other_only_by_their_apis_and_one_way() {
    assert_eq!(Workspace::read().violations(), [""; 0]);
}

#[test]
fn each_kind_of_violation_is_caught() {
    let workspace = Workspace::read();
    for (from, to, complaint) in [
        ("banyan-orders", "banyan-catalog", "only by its API"),
        ("banyan-orders-api", "banyan-orders", "only by its API"),
        ("banyan-orders", "banyan", "only by its API"),
        ("banyan-platform", "banyan-catalog-api", "knows no module"),
        ("banyan-catalog", "banyan-orders-api", "catalog uses orders in a cycle"),
        ("banyan-payments-api", "banyan-orders-api", "payments uses orders in a cycle"),
    ] {
        let mut doctored = workspace.clone();
        let package = doctored.packages.iter_mut().find(|package| package.name == from).unwrap();
        package.dependencies.push(Dependency { name: to.to_owned() });
        let violations = doctored.violations();
        assert!(violations.iter().any(|it| it.contains(complaint)), "{from} uses {to}: {violations:?}");
    }
}
