"""What every view of the page needs to know. It never waits for the model."""

import time
from dataclasses import asdict

from fastapi import APIRouter

from ratta._core.arrays import DETAIL
from ratta._server.errors import Json
from ratta._server.review.goal import stored_goal
from ratta._workflows.review.class_views import count_labels
from ratta._workflows.review.session import Review


def routes(review: Review) -> APIRouter:
    router = APIRouter()
    path = review.project.path
    started = time.time()

    @router.get("/api/state")
    def state() -> Json:
        now = review.ledger.state()
        snapshot = review.snapshot
        labels = count_labels(now.taught) + count_labels(now.audited)
        nodes = {
            each.id: {"id": each.id, "name": each.name, "parent": each.parent, "labels": labels[each.id]}
            for each in now.nodes
        }
        return Json(
            {
                "key": review.project.key,
                "name": f"{path.parent.name}/{path.name}",
                "started": started,
                "draws": hash(now.drawn),
                "waiting": len(snapshot.images.rows_of(now.waiting - now.skipped)) if snapshot else 0,
                "goal": snapshot and stored_goal(snapshot),
                "revision": now.revision,
                "version": review.version,
                "learning": snapshot is None or snapshot.state.revision < now.revision,
                "error": review.error,
                "images": len(snapshot.images) if snapshot else None,
                "indexing": asdict(review.indexing.progress) | {"running": not review.is_whole},
                "classes": [node for key, node in nodes.items() if key in now.outputs],
                "groups": [node for key, node in nodes.items() if key not in now.outputs],
                "detail": bool(snapshot and DETAIL in snapshot.images.columns),
                "several": now.several,
                "taught": len(now.taught),
                "audited": len(now.audited),
            }
        )

    return router
