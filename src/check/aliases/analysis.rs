//! Follows the arrays of one array function, visiting each statement once.

use std::collections::BTreeSet;
use std::mem;

use itertools::izip;

use super::Consumed;
use super::graph::{Death, Graph, Lender, NodeId, Use, holders};
use super::summary::{Source, Summary};
use crate::check::{FINDING_LIMIT, describe, finding};
use crate::ir::*;
use crate::location::Origin;

pub fn function(program: &Program, function: &Function, summaries: &[Summary]) -> (Consumed, Summary) {
    let count = function.vars.count();
    let mut analysis = Analysis {
        program,
        function,
        summaries,
        graph: Graph::default(),
        nodes: vec![None; count],
        repeated: None,
        origin: &function.origin,
        time: 0,
        consumed: Consumed { loop_params: vec![false; count], ..Consumed::default() },
    };
    for (at, param) in function.params.iter().enumerate() {
        analysis.bind_root(param.var, (!param.consumed).then_some(Lender::Param(at)));
    }
    let results = analysis.block(&function.body);

    let Analysis { graph, nodes, mut consumed, .. } = analysis;
    consumed.vars = nodes.iter().map(|node| node.is_some_and(|node| graph[node].consumed)).collect();
    let roots = results.iter().take(function.results.len());
    let roots = roots.map(|node| node.map_or(Vec::new(), |node| graph.sources(node, |_| false)));
    let summary = holders(roots).into_iter().filter_map(|(root, holders)| match graph[root].lender {
        Some(Lender::Param(at)) => Some((Source::Param(at), holders)),
        Some(_) => Some((Source::Constant, holders)),
        None => (holders.len() > 1).then_some((Source::New, holders)),
    });
    (consumed, summary.collect())
}

/// The node of each value that is an array.
type Nodes = Vec<Option<NodeId>>;

struct Analysis<'p> {
    program: &'p Program,
    function: &'p Function,
    summaries: &'p [Summary],
    graph: Graph<'p>,
    /// By variable. A view has the node of its array.
    nodes: Nodes,
    /// The first node of the innermost block that runs many times, and what that block belongs to.
    repeated: Option<(NodeId, &'static str)>,
    origin: &'p Origin,
    /// Counts uses.
    time: usize,
    consumed: Consumed,
}

impl<'p> Analysis<'p> {
    fn block(&mut self, block: &'p Block) -> Nodes {
        let outer = self.origin;
        for statement in &block.statements {
            self.origin = &statement.origin;
            let mut nodes = self.operation(&statement.op).into_iter();
            for &result in &statement.results {
                match nodes.next().flatten() {
                    Some(node) if self.function.vars[result].ty.rank() > 0 => {
                        self.nodes[result.0 as usize] = Some(node)
                    }
                    _ => self.bind_root(result, None),
                }
            }
        }
        self.origin = outer;
        self.read_all(&block.results)
    }

    /// Gives the nodes of the first results. A result that gets none is new memory.
    fn operation(&mut self, op: &'p Op) -> Nodes {
        match op {
            Op::Scalar(..) | Op::Assert { .. } | Op::Size { .. } => {}
            Op::Index { array, .. } | Op::Transpose { array, .. } | Op::Reshape { array, .. } => {
                return vec![self.read(*array)];
            }
            Op::Opaque(operand) => return vec![self.read(*operand)],
            Op::Update { array, value, .. } => {
                self.hand_over(&[((*array).into(), true), (*value, false)], "the value of this update");
            }
            Op::If { then, otherwise, .. } => return self.branch(then, otherwise),
            Op::Loop(repeat) => return self.repeat(repeat),
            Op::Call(callee, arguments) => return self.call(*callee, arguments),
            Op::Sweep(sweep) => {
                self.repeatedly("sweep", |this| this.block(&sweep.body));
                sweep.reductions.iter().for_each(|operator| self.operator(operator));
            }
            Op::Scan { operators, inputs } => {
                self.read_all(inputs);
                operators.iter().for_each(|operator| self.operator(operator));
            }
            Op::Accumulate(accumulate) => {
                let arrays: Vec<_> = accumulate.arrays.iter().map(|&array| (array.into(), true)).collect();
                self.hand_over(&arrays, "another array of this accumulator");
                let results = [vec![None; arrays.len()], self.block(&accumulate.body)].concat();
                // The operator runs until the body ends, so what it reads must last as long.
                accumulate.operator.iter().for_each(|operator| self.operator(operator));
                return results;
            }
            _ => op.each_operand(|var| _ = self.read(var)),
        }
        Vec::new()
    }

    fn operator(&mut self, operator: &'p Operator) {
        self.read_all(&operator.neutral);
        self.repeatedly("operator", |this| {
            operator.params.iter().for_each(|&param| this.bind_root(param, Some(Lender::Operator)));
            this.block(&operator.body)
        });
    }

    fn repeatedly<T>(&mut self, owner: &'static str, visit: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.repeated.replace((self.graph.next(), owner));
        let result = visit(self);
        self.repeated = outer;
        result
    }

    fn branch(&mut self, then: &'p Block, otherwise: &'p Block) -> Nodes {
        let (deaths, first_inner) = (self.graph.dead.len(), self.graph.next());
        let first = self.block(then);
        let undone = self.graph.revive(deaths, first_inner);
        let second = self.block(otherwise);
        undone.into_iter().for_each(|(node, death)| self.graph.kill(vec![node], death));

        // What one branch gives, the other may have consumed. No other name for it survives, so it counts as new
        // memory, with one root for each set of results that share some.
        let alive = |node| self.graph.sources(node, |node| node.death.is_none());
        let sources = first.iter().zip(&second).map(|(a, b)| a.iter().chain(b).copied().flat_map(alive).collect());
        let mut parents = vec![Vec::new(); first.len()];
        let mut taken_over = BTreeSet::new();
        for (node, holders) in holders(sources) {
            match self.graph[node].death {
                Some(_) => _ = taken_over.insert(holders),
                None => holders.into_iter().for_each(|holder| parents[holder].push(node)),
            }
        }
        for holders in taken_over {
            let root = self.graph.root(None);
            holders.into_iter().for_each(|holder| parents[holder].push(root));
        }
        self.merge(parents)
    }

    fn merge(&mut self, parents: Vec<Vec<NodeId>>) -> Nodes {
        parents.into_iter().map(|parents| (!parents.is_empty()).then(|| self.graph.any_of(parents))).collect()
    }

    fn repeat(&mut self, Loop { params, initial, body, .. }: &'p Loop) -> Nodes {
        let initial_nodes = self.read_all(initial);
        let started = self.time;
        let (own, next) = self.repeatedly("loop", |this| {
            let (deaths, first) = (this.graph.dead.len(), this.graph.next());
            // Scalars get a node too, so that each parameter's is found by its position.
            let own: Vec<_> = params.iter().map(|_| this.graph.root(None)).collect();
            for (&param, &node) in params.iter().zip(&own) {
                this.nodes[param.0 as usize] = (this.function.vars[param].ty.rank() > 0).then_some(node);
            }
            let next = this.block(body);
            (own, this.next_round(params, &body.results, next, first, deaths))
        });

        // The body has been followed as if its parameters aliased nothing, which must be true of those it consumes.
        let deaths = self.graph.dead.len();
        let consumed = params.iter().map(|&param| self.consumed.by_loop(param));
        let operands: Vec<_> = initial.iter().copied().zip(consumed).collect();
        let initial = self.consume_marked(&operands, initial_nodes, "another initial value of this loop");
        let killed = self.graph.dead[deaths..].iter().map(|&node| &self.graph[node]);
        let mut reads = killed.filter_map(|node| node.last_use.filter(|_| node.death.is_some_and(|it| !it.refused)));
        if let Some(Use { var, origin, .. }) = reads.find(|read| read.time >= started) {
            let name = self.name(var);
            self.refuse(origin, format!("{name} is read in a loop that consumes it; start the loop with a `copy`"));
        }

        // Another parameter may be its initial value, or whatever any round gives for it.
        let result = |(&param, node, initial, next): (&Var, NodeId, Option<NodeId>, Option<NodeId>)| {
            let initial = initial.filter(|_| !self.consumed.by_loop(param))?;
            [initial].into_iter().chain(next).for_each(|parent| self.graph.link(node, parent));
            Some(node)
        };
        izip!(params, own, initial, next).map(result).collect()
    }

    /// Consumes what the body gives for each parameter that it consumes, which may be another parameter.
    fn next_round(&mut self, params: &[Var], results: &[Atom], next: Nodes, first: NodeId, mut deaths: usize) -> Nodes {
        const WHAT: &str = "another value for the loop's next round";
        while let Some(&node) = self.graph.dead.get(deaths) {
            deaths += 1;
            if let Some(at) = node.since(first).filter(|&at| at < params.len().min(next.len())) {
                self.consumed.loop_params[params[at].0 as usize] = true;
                if self.still_alive(results[at], next[at], WHAT).is_some() {
                    self.consume(results[at]);
                }
            }
        }
        let kept = |((&param, &result), node)| {
            if self.consumed.by_loop(param) { None } else { self.still_alive(result, node, WHAT) }
        };
        params.iter().zip(results).zip(next).map(kept).collect()
    }

    fn call(&mut self, id: FunctionId, arguments: &[Atom]) -> Nodes {
        let callee = &self.program[id];
        let operands: Vec<_> =
            arguments.iter().zip(&callee.params).map(|(&atom, param)| (atom, param.consumed)).collect();
        let arguments = self.hand_over(&operands, "another argument of this call");
        let mut parents = vec![Vec::new(); callee.results.len()];
        for (source, holders) in &self.summaries[id.0 as usize] {
            let node = match *source {
                Source::Param(at) => arguments.get(at).copied().flatten(),
                Source::Constant => Some(self.graph.root(Some(Lender::Constant))),
                Source::New => Some(self.graph.root(None)),
            };
            holders.iter().for_each(|&holder| parents[holder].extend(node));
        }
        self.merge(parents)
    }

    fn hand_over(&mut self, operands: &[(Atom, bool)], what: &str) -> Nodes {
        let nodes = operands.iter().map(|&(atom, _)| self.read(atom)).collect();
        self.consume_marked(operands, nodes, what)
    }

    /// Of operands that have been read, consumes the marked ones, which must alias no other. Gives the others' nodes.
    fn consume_marked(&mut self, operands: &[(Atom, bool)], nodes: Nodes, what: &str) -> Nodes {
        for (&(atom, _), &node) in operands.iter().zip(&nodes).filter(|(operand, _)| operand.1) {
            if self.still_alive(atom, node, what).is_some() {
                self.consume(atom);
            }
        }
        let kept = |(&(atom, consumed), node): (&(Atom, bool), _)| {
            if consumed { None } else { self.still_alive(atom, node, what) }
        };
        operands.iter().zip(nodes).map(kept).collect()
    }

    /// Refuses an operand that has died since the statement read it.
    fn still_alive(&mut self, atom: Atom, node: Option<NodeId>, what: &str) -> Option<NodeId> {
        let Some(death) = self.graph[node?].death else { return node };
        if !death.refused {
            let (name, consumed) = (self.name(atom), self.name(death.var));
            self.refuse(
                self.origin,
                format!("{consumed} is consumed, but may alias {name}, {what}; use a `copy` of one"),
            );
        }
        None
    }

    fn consume(&mut self, atom: Atom) {
        let (Some(var), Some(node)) = (atom.var(), self.node(atom)) else { return };
        let roots = self.graph.sources(node, |_| false);
        let reason = roots.iter().find_map(|&root| match self.graph[root].lender {
            Some(Lender::Param(at)) => Some(format!(
                "the parameter {}, which is not marked as consumed",
                self.name(self.function.params[at].var)
            )),
            Some(Lender::Constant) => Some("a constant".into()),
            Some(Lender::Operator) => Some("a parameter of an operator".into()),
            None => self
                .repeated
                .filter(|&(first, _)| root < first)
                .map(|(_, owner)| format!("an array bound outside the {owner}")),
        });
        self.graph.kill(roots, Death { var, origin: self.origin, refused: reason.is_some() });
        if let Some(reason) = reason {
            let name = self.name(var);
            self.refuse(
                self.origin,
                format!("cannot consume {name}, as it is or may alias {reason}; use a `copy` of it"),
            );
        }
    }

    /// Gives the node of an array that is alive, and refuses one that is not.
    fn read(&mut self, atom: impl Into<Atom>) -> Option<NodeId> {
        let var = atom.into().var()?;
        let node = self.node(var.into())?;
        let Some(death) = self.graph[node].death else {
            self.graph[node].last_use = Some(Use { time: self.time, var, origin: self.origin });
            self.time += 1;
            return Some(node);
        };
        // One report is enough for this array.
        if let Some(death) = &mut self.graph[node].death
            && mem::replace(&mut death.refused, true)
        {
            return None;
        }
        let what = if death.var == var { "it".into() } else { format!("its alias {}", self.name(death.var)) };
        let place = death.origin.as_ref().map_or(String::new(), |place| format!(" at {place}"));
        let name = self.name(var);
        self.refuse(self.origin, format!("{name} is used after {what} was consumed{place}; consume a `copy` instead"));
        None
    }

    fn read_all(&mut self, atoms: &[Atom]) -> Nodes {
        atoms.iter().map(|&atom| self.read(atom)).collect()
    }

    fn bind_root(&mut self, var: Var, lender: Option<Lender>) {
        self.nodes[var.0 as usize] = (self.function.vars[var].ty.rank() > 0).then(|| self.graph.root(lender));
    }

    fn node(&self, atom: Atom) -> Option<NodeId> {
        self.nodes[atom.var()?.0 as usize]
    }

    fn name(&self, atom: impl Into<Atom>) -> String {
        describe(self.function, atom)
    }

    fn refuse(&mut self, origin: &Origin, message: String) {
        if self.consumed.findings.len() < FINDING_LIMIT {
            self.consumed.findings.push(finding(self.function, origin, message));
        }
    }
}
