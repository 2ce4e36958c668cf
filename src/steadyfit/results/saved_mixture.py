"""The saved form of a mixture, or of a family with point masses."""

from typing import Any

from steadyfit.results.mixture import Component
from steadyfit.results.saved import Given
from steadyfit.results.saved_fits import SavedFit
from steadyfit.saving.document import Fields


class SavedMixtureFit(SavedFit):
    """A `MixtureFit` without its rows."""

    kind = "mixture"

    @classmethod
    def describe(cls, result: Any) -> dict[str, Any]:
        components = [part._asdict() for part in result.components]
        return super().describe(result) | {"components": components, "gaps": result.judge.gaps}

    def restore(self, model: Fields, given: Given) -> None:
        super().restore(model, given)
        self.judge = self.judge._replace(gaps=model.array("gaps", 2, -1))
        self.components = tuple(
            Component(part.number("share"), part.get("family", str), part.numbers("params"))
            for part in model.parts("components")
        )
