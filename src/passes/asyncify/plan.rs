//! Lists a function's regions and sites, and decides where each live local is saved.
//!
//! Restoring a local at a site inside a loop gives it one more definition there, and the engine's
//! register allocator then shuffles values on every iteration. So:
//! - a loop saves what is live at its head, and restores it before it is entered;
//! - the function saves what is live at many of its own sites, which keeps the code small,
//!   except locals that would thereby stay alive around a loop;
//! - in a function with too many long-lived locals to list at each site, the function saves those;
//! - a site saves the rest, and sites with the same ones share the code.

use rustc_hash::FxHashMap;

use super::Asyncify;
use super::frames::can_save;
use crate::analysis::{Liveness, LocalSet, Nesting};
use crate::error::{Result, refuse};
use crate::lind;
use crate::wasm::{Body, Id, IdSet, IdVec, Label, Local, Module, Op, ValType};

/// The function saves a local that is live at one in this many of its sites.
const SHARING_RATIO: usize = 10;

pub struct Plan {
    /// The function first, then its loops in code order.
    pub regions: Vec<Region>,
    /// In code order.
    pub sites: Vec<Site>,
    /// The blocks that now begin at the start of their region.
    pub hoisted: IdSet<Label>,
}

#[derive(Default)]
pub struct Region {
    /// The locals that this region saves.
    pub saved: LocalSet,
    /// Indices into [`Plan::sites`].
    pub sites: Vec<usize>,
    /// The blocks to begin at the region's start, in the order of their ends.
    pub blocks: Vec<Label>,
    /// The shared code that saves the own locals of several sites.
    pub pads: Vec<(Label, LocalSet)>,
    /// The locals that are in place once a rewind has entered the region.
    restored: LocalSet,
}

pub struct Site {
    pub kind: SiteKind,
    /// The position of the call, check or `loop`.
    pub position: usize,
    /// The number that selects this site in its region's dispatch; never zero.
    pub id: u32,
    /// The block whose end a rewind branches to, and the position that this end goes before.
    pub landing: Label,
    pub landing_position: usize,
    /// The block by which normal execution skips the landing's code, if there is any.
    pub bypass: Option<Label>,
    /// The locals that no region saves for this site.
    pub own_locals: LocalSet,
    pub pad: Option<Label>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SiteKind {
    /// A rewind lands before the code that computes the operands, which is harmless to repeat.
    Call,
    /// A rewind lands at the call itself, with stand-ins for the operands that are not kept.
    CallWithStandIns,
    Check,
    /// The number indexes [`Plan::regions`].
    Loop(usize),
}

/// Something at which a hoisted block ends.
enum Mark {
    Site(usize),
    End(Label),
}

pub fn plan(module: &Module, asyncify: &Asyncify, body: &mut Body, holders: &IdSet<Label>) -> Result<Plan> {
    let mut survey = Survey::new(module, asyncify, body, holders);
    let unsaveable_type =
        |live: &LocalSet| live.iter().map(|local| body.locals[local]).find(|&ty| !can_save(ty));
    if body.locals.iter().any(|&ty| !can_save(ty))
        && let Some(ty) = survey.live.iter().find_map(unsaveable_type)
    {
        refuse!("a value of type {ty} is live where the function can be suspended, and cannot be saved");
    }
    // A dead exception may be one that cannot be restored, so only exact sets hold any.
    let exceptions: LocalSet =
        body.locals.ids().filter(|&local| body.locals[local] == ValType::EXNREF).collect();
    survey.unshareable.add_all(&exceptions);

    let mut plan = survey.plan;
    let shared = shared_locals(&plan.regions[0].sites, &survey.live).without(&survey.unshareable);
    plan.regions[0].saved.add_all(&shared);
    plan.regions[0].restored = plan.regions[0].saved.clone();
    for (index, marks) in survey.marks.into_iter().enumerate() {
        let mut region = std::mem::take(&mut plan.regions[index]);
        for mark in marks {
            let site = match mark {
                Mark::End(label) => {
                    region.blocks.push(label);
                    continue;
                }
                Mark::Site(site) => site,
            };
            let (live, site) = (&survey.live[site], &mut plan.sites[site]);
            if let SiteKind::Loop(inner) = site.kind {
                let inner = &mut plan.regions[inner];
                inner.restored = live.without(&exceptions);
                inner.saved = inner.restored.without(&region.restored);
                site.bypass = (!inner.saved.is_empty() || inner.sites.len() > 1 || !exceptions.is_empty())
                    .then(|| body.plain_label());
            } else {
                site.own_locals = live.without(&region.restored);
                place_call_landing(module, body, site, (index > 0).then_some(&region.restored));
            }
            if site.kind != SiteKind::Check {
                region.blocks.push(site.landing);
                region.blocks.extend(site.bypass);
            }
        }
        share_pads(body, &mut region, &mut plan.sites);
        plan.regions[index] = region;
    }
    Ok(plan)
}

/// The locals that are live at enough of `sites`.
fn shared_locals(sites: &[usize], live: &[LocalSet]) -> LocalSet {
    let mut counts: Vec<usize> = Vec::new();
    for local in sites.iter().flat_map(|&site| live[site].iter()) {
        if counts.len() <= local.index() {
            counts.resize(local.index() + 1, 0);
        }
        counts[local.index()] += 1;
    }
    let enough = sites.len().div_ceil(SHARING_RATIO).max(sites.len().min(2));
    let counts = IdVec::<Local, usize>::from(counts);
    counts.ids().filter(|&local| counts[local] >= enough).collect()
}

/// Lands before a call's operand code where that code is pure. In a loop it may read only
/// locals that are restored anyway: any other would become live around the whole loop.
fn place_call_landing(
    module: &Module,
    body: &mut Body,
    site: &mut Site,
    restored_in_loop: Option<&LocalSet>,
) {
    let Op::Call(callee) = body.instrs[site.position].op else { return };
    let operands = module.call_operands(callee);
    let mut missing = operands.len();
    let mut start = site.position;
    while missing > 0 {
        start -= 1;
        let op = body.instrs[start].op;
        let readable = |local| {
            restored_in_loop.is_none_or(|restored| restored.contains(local))
                || site.own_locals.contains(local)
        };
        missing = match (op, op.pure_arity()) {
            (Op::Nop, _) => missing,
            (Op::LocalGet(local), _) if !readable(local) => break,
            (_, Some(pops)) => missing - 1 + usize::from(pops),
            (_, None) => break,
        };
    }
    if missing == 0 {
        site.landing_position = start;
        site.bypass = (!site.own_locals.is_empty()).then(|| body.plain_label());
    } else {
        site.kind = SiteKind::CallWithStandIns;
        site.bypass = Some(body.new_label(&[], &operands));
    }
}

fn share_pads(body: &mut Body, region: &mut Region, sites: &mut [Site]) {
    let mut first_with: FxHashMap<LocalSet, usize> = FxHashMap::default();
    for &site in &region.sites {
        if sites[site].own_locals.is_empty() || sites[site].kind == SiteKind::Check {
            continue;
        }
        let first = *first_with.entry(sites[site].own_locals.clone()).or_insert(site);
        if first != site {
            let own_locals = sites[site].own_locals.clone();
            sites[site].pad = Some(*sites[first].pad.get_or_insert_with(|| {
                region.pads.push((body.new_label(&[], &[ValType::I32]), own_locals));
                region.pads[region.pads.len() - 1].0
            }));
        }
    }
}

/// A loop with sites, while the walk is inside it.
struct OpenLoop {
    region: usize,
    site: usize,
    written: LocalSet,
}

/// What one walk through the function finds.
struct Survey {
    plan: Plan,
    /// By region.
    marks: Vec<Vec<Mark>>,
    /// By site.
    live: Vec<LocalSet>,
    /// Locals that a loop writes although they are dead at its head.
    unshareable: LocalSet,
}

impl Survey {
    fn new(module: &Module, asyncify: &Asyncify, body: &mut Body, holders: &IdSet<Label>) -> Self {
        let is_site = |op| asyncify.is_site(op) || matches!(op, Op::Loop(label) if holders.contains(label));
        let mut liveness = Liveness::bounded(body, is_site);
        let plan = Plan {
            regions: vec![Region { saved: std::mem::take(&mut liveness.widespread), ..Region::default() }],
            sites: Vec::new(),
            hoisted: IdSet::default(),
        };
        let mut survey =
            Self { plan, marks: vec![Vec::new()], live: Vec::new(), unshareable: LocalSet::default() };
        let mut nesting = Nesting::new(body, ());
        let mut loops: Vec<OpenLoop> = Vec::new();
        for position in 0..body.instrs.len() {
            let op = body.instrs[position].op;
            let region = loops.last().map_or(0, |open| open.region);
            match op {
                Op::LocalSet(local) | Op::LocalTee(local) => {
                    if let Some(open) = loops.last_mut() {
                        open.written.insert(local);
                    }
                }
                Op::End => match nesting.close().start {
                    start if is_site(start) => {
                        let OpenLoop { site, written, .. } = loops.pop().expect("the loop is open");
                        survey.unshareable.add_all(&written.without(&survey.live[site]));
                        if let Some(outer) = loops.last_mut() {
                            outer.written.add_all(&written);
                        }
                    }
                    Op::Block(label) | Op::TryTable(label, _) if holders.contains(label) => {
                        survey.plan.hoisted.insert(label);
                        survey.marks[region].push(Mark::End(label));
                    }
                    _ => {}
                },
                _ if is_site(op) => {
                    let mut live = liveness.take_after(position);
                    let kind = match op {
                        Op::Call(callee) => {
                            let kept =
                                &body.instrs[position - asyncify.kept_operands(module, callee)..position];
                            for instr in kept {
                                if let Op::LocalGet(local) | Op::LocalTee(local) = instr.op {
                                    live.insert(local);
                                }
                            }
                            SiteKind::Call
                        }
                        Op::Loop(_) => {
                            let (region, site) = (survey.marks.len(), survey.live.len());
                            loops.push(OpenLoop { region, site, written: LocalSet::default() });
                            survey.plan.regions.push(Region::default());
                            survey.marks.push(Vec::new());
                            SiteKind::Loop(survey.marks.len() - 1)
                        }
                        _ => {
                            // A check runs at the very head of its loop, before any parameters are read.
                            if let Some(open) = loops.last() {
                                live.add_all(&survey.live[open.site]);
                            }
                            SiteKind::Check
                        }
                    };
                    survey.add_site(region, kind, position, body.plain_label(), live);
                }
                _ => {}
            }
            if op != Op::End {
                nesting.step(op, |_| ());
            }
        }
        survey
    }

    fn add_site(&mut self, region: usize, kind: SiteKind, position: usize, landing: Label, live: LocalSet) {
        let Plan { regions, sites, .. } = &mut self.plan;
        let previous = regions[region].sites.last().map_or(0, |&site| sites[site].id);
        // A loop's dispatch gets the signal flag in place of an id, so no id may look like it.
        let id = previous + 1 + u32::from(previous + 1 == lind::EPOCH_KILLED);
        regions[region].sites.push(sites.len());
        self.marks[region].push(Mark::Site(sites.len()));
        self.live.push(live);
        let own_locals = LocalSet::default();
        sites.push(Site {
            kind,
            position,
            id,
            landing,
            landing_position: position,
            bypass: None,
            own_locals,
            pad: None,
        });
    }
}
