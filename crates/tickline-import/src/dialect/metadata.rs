//! What Kineto and clang say beside their events.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use tickline_trace::model::job::{Group, Job, Members, Membership};
use tickline_trace::model::{Args, Catalog, Ns};

/// What PyTorch calls the group that `init_process_group` makes.
const DEFAULT_GROUP: &str = "0";

/// A whole number, also one in quotes or with a point.
pub fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok()).or_else(|| Some(value.as_f64()? as i64))
}

/// The Unix time that the file counts from, if it says.
pub fn base_time(metadata: &Args) -> Option<Ns> {
    let in_microseconds = || Some(integer(metadata.get("beginningOfTime")?)?.saturating_mul(1000));
    metadata.get("baseTimeNanoseconds").and_then(integer).or_else(in_microseconds)
}

/// The rank that the file gives, or else its name.
pub fn rank(metadata: &Args, path: &Path) -> Option<u32> {
    static IN_NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)(?:^|[-_. ])rank[-_]?([0-9]+)(?:$|[-_. ])").expect("the pattern is valid")
    });
    let stated = metadata.get("distributedInfo").and_then(|info| integer(info.get("rank")?)?.try_into().ok());
    stated.or_else(|| IN_NAME.captures(path.file_name()?.to_str()?)?[1].parse().ok())
}

/// The devices' models, as Kineto's traces have them.
pub fn properties(catalog: &Catalog) -> Args {
    let streams = catalog.threads.iter().filter_map(|thread| thread.stream.as_ref());
    let models: BTreeMap<_, _> = streams.map(|stream| (stream.device, &stream.device_name)).collect();
    let list: Vec<_> = models.into_iter().map(|(id, name)| json!({ "id": id, "name": name })).collect();
    (!list.is_empty()).then(|| ("deviceProperties".into(), list.into())).into_iter().collect()
}

pub fn job(metadata: &Args) -> Job {
    let world_size = metadata.get("distributedInfo").and_then(|job| job["world_size"].as_u64());
    let listed = metadata.get("distributedInfo").and_then(|job| job["pg_config"].as_array());
    let is_subgroup = |group: &&Value| {
        group["pg_size"].as_u64().zip(world_size).is_some_and(|(size, world)| 1 < size && size < world)
    };
    let subgroups: Vec<&Value> = listed.into_iter().flatten().filter(is_subgroup).collect();
    Job {
        world_size,
        lists_groups: listed.is_some(),
        group_count: listed.into_iter().flatten().filter(|group| group["pg_size"] != 1).count(),
        has_subgroups: !subgroups.is_empty(),
        subgroups: subgroups.iter().filter_map(|group| Vec::deserialize(&group["ranks"]).ok()).collect(),
    }
}

/// What the arguments of a collective say.
pub fn membership(args: &Args, job: &Job) -> Membership {
    let text = |key| args.get(key).map(super::inputs::text_of);
    let number = |key| args.get(key).and_then(Value::as_u64);
    let world = number("World size").or(job.world_size);
    let has_all = world.is_some() && number("Group size") == world;
    let group = match (text("Process Group Name"), text("Process Group Ranks")) {
        (None, None) => Group::Unnamed,
        (name, _) if has_all && name.as_ref().is_none_or(|name| name == DEFAULT_GROUP) => Group::WholeJob,
        (name, ranks) => Group::Named(Vec::from_iter(name.into_iter().chain(ranks)).join(" ")),
    };
    Membership { group, number: number("Call number") }
}

/// A long list of ranks has dots in it, and is known only if its ranks are evenly spaced.
pub fn members(args: &Args) -> Option<Members> {
    let count = u32::try_from(args.get("Group size")?.as_u64()?).ok()?;
    let text = args.get("Process Group Ranks")?.as_str()?.trim_matches(['[', ']']);
    let shown: Vec<u32> = text.split(',').filter_map(|rank| rank.trim().parse().ok()).collect();
    if shown.len() == count as usize {
        return Some(Members::Listed(shown));
    }
    let [first, second, .., last] = shown[..] else { return None };
    let stride = second.checked_sub(first)?;
    let is_even =
        shown[..shown.len() - 1].windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(stride));
    (is_even && last.checked_sub(first)? == stride.checked_mul(count.checked_sub(1)?)?)
        .then_some(Members::Strided { first, stride, count })
}
