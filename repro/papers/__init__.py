"""A folder for each paper: its protocol, models, printed values, tables, figures and claims."""

from repro.errors import UserError, unknown
from repro.models.spec import ModelSpec, own_model
from repro.papers import pest, tobacco
from repro.papers.paper import Paper

PAPERS = {paper.name: paper for paper in (tobacco.PAPER, pest.PAPER)}


def choose_papers(name: str | None) -> list[Paper]:
    if name is not None and name.lower() not in PAPERS:
        raise unknown("paper", name, PAPERS)
    return [PAPERS[name.lower()]] if name else list(PAPERS.values())


def choose_models(papers: list[Paper], text: str | None) -> list[tuple[Paper, list[ModelSpec]]]:
    """The papers that have any of the named models, each with its own. The user's models join all of those."""
    if text is None:
        return [(paper, list(paper.models)) for paper in papers]
    known = {name: paper for paper in PAPERS.values() for name in paper.known_models}
    named, own = [], dict[str, ModelSpec]()
    for name in filter(None, map(str.strip, text.split(","))):
        if model := own_model(name):
            if own.setdefault(model.name, model) != model:
                raise UserError(f"Two of the models are called {model.name}. Rename one of the files.")
        elif name.lower() not in known:
            raise unknown("model", name, known)
        elif known[name.lower()] not in papers:
            raise UserError(f"{name} belongs to the {known[name.lower()].name} paper. Change --paper, or leave it out.")
        else:
            named.append(name.lower())
    if not named and not own:
        raise UserError("--models is empty. Name at least one, or leave it out for all.")
    chosen = [(paper, [model for name, model in paper.known_models.items() if name in named]) for paper in papers]
    return [(paper, [*models, *own.values()]) for paper, models in chosen if models or not named]
