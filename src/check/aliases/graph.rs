//! The memory of one function's arrays, as a graph. A *root* is a block of memory, and any other node may be any of its
//! parents. Two arrays may alias if their nodes have a root in common.
//!
//! Consuming kills every node that shares a root, so that a use need look at one node only. A node dies once on each
//! path through the function, which keeps the work linear where sets of aliases would grow with each branch.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use rustc_hash::FxHashSet;

use crate::ir::Var;
use crate::location::Origin;

/// Later nodes are greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(usize);

impl NodeId {
    /// How many nodes were made from `first` up to this one.
    pub fn since(self, first: NodeId) -> Option<usize> {
        self.0.checked_sub(first.0)
    }
}

#[derive(Default)]
pub struct Node<'p> {
    parents: Vec<NodeId>,
    children: Vec<NodeId>,
    /// Why this root can never be consumed.
    pub lender: Option<Lender>,
    pub death: Option<Death<'p>>,
    /// Whether it has died on any path.
    pub consumed: bool,
    pub last_use: Option<Use<'p>>,
}

#[derive(Clone, Copy)]
pub enum Lender {
    /// At this position, and not marked as consumed.
    Param(usize),
    Constant,
    Operator,
}

#[derive(Clone, Copy)]
pub struct Death<'p> {
    /// The variable that was consumed.
    pub var: Var,
    pub origin: &'p Origin,
    /// The consumption was itself refused, so that later uses are no news.
    pub refused: bool,
}

#[derive(Clone, Copy)]
pub struct Use<'p> {
    pub time: usize,
    pub var: Var,
    pub origin: &'p Origin,
}

#[derive(Default)]
pub struct Graph<'p> {
    nodes: Vec<Node<'p>>,
    /// The nodes that have died, in order.
    pub dead: Vec<NodeId>,
}

impl<'p> Graph<'p> {
    /// What the next node will be.
    pub fn next(&self) -> NodeId {
        NodeId(self.nodes.len())
    }

    pub fn root(&mut self, lender: Option<Lender>) -> NodeId {
        self.nodes.push(Node { lender, ..Node::default() });
        NodeId(self.nodes.len() - 1)
    }

    /// A node that may be any of these, or a new root if there are none.
    pub fn any_of(&mut self, mut parents: Vec<NodeId>) -> NodeId {
        parents.sort_unstable();
        parents.dedup();
        if let [only] = parents[..] {
            return only;
        }
        let node = self.root(None);
        parents.into_iter().for_each(|parent| self.link(node, parent));
        node
    }

    pub fn link(&mut self, node: NodeId, parent: NodeId) {
        self[node].parents.push(parent);
        self[parent].children.push(node);
    }

    pub fn is_root(&self, node: NodeId) -> bool {
        self[node].parents.is_empty()
    }

    /// The roots that a node may be, and the nodes on the way to them at which `stop` ends the search.
    pub fn sources(&self, node: NodeId, stop: impl Fn(&Node) -> bool) -> Vec<NodeId> {
        if self.is_root(node) {
            return vec![node];
        }
        let (mut sources, mut pending, mut seen) = (Vec::new(), vec![node], FxHashSet::from_iter([node]));
        while let Some(node) = pending.pop() {
            if self.is_root(node) || stop(&self[node]) {
                sources.push(node);
            } else {
                pending.extend(self[node].parents.iter().filter(|&&parent| seen.insert(parent)));
            }
        }
        sources
    }

    /// Kills these nodes, and all that may be one of them.
    pub fn kill(&mut self, mut pending: Vec<NodeId>, death: Death<'p>) {
        while let Some(id) = pending.pop() {
            let node = &mut self.nodes[id.0];
            if node.death.is_none() {
                (node.death, node.consumed) = (Some(death), true);
                pending.extend(&node.children);
                self.dead.push(id);
            }
        }
    }

    /// Undoes all but the first `kept` deaths, of nodes older than `before`, and gives those that it undid.
    pub fn revive(&mut self, kept: usize, before: NodeId) -> Vec<(NodeId, Death<'p>)> {
        let older = self.dead.drain(kept..).filter(|&node| node < before);
        older.filter_map(|node| Some((node, self.nodes[node.0].death.take()?))).collect()
    }
}

/// For each node in some lists, the positions of the lists that have it.
pub fn holders(lists: impl IntoIterator<Item = Vec<NodeId>>) -> BTreeMap<NodeId, Vec<usize>> {
    let mut holders = BTreeMap::<_, Vec<_>>::new();
    for (position, nodes) in lists.into_iter().enumerate() {
        nodes.into_iter().for_each(|node| holders.entry(node).or_default().push(position));
    }
    holders.values_mut().for_each(Vec::dedup);
    holders
}

impl<'p> Index<NodeId> for Graph<'p> {
    type Output = Node<'p>;

    fn index(&self, id: NodeId) -> &Node<'p> {
        &self.nodes[id.0]
    }
}

impl IndexMut<NodeId> for Graph<'_> {
    fn index_mut(&mut self, id: NodeId) -> &mut Self::Output {
        &mut self.nodes[id.0]
    }
}
