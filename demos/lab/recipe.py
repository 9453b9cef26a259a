"""The Python that repeats an experiment."""

from collections.abc import Iterable
from string import Template

from demos.lab.setup import LabSetup
from engines.internal import parse_definitions

START = Template("""from dataclasses import replace
from pathlib import Path

from engines import $imports, Experiment, Quartet, Settings

experiment = Experiment(
    $prompt,
    slots=$slots,
    files={$files},
    weight=$weight,
    raw=$raw,
)
with Quartet(Settings($settings)) as quartet:
    lab = quartet.inject
""")
FILL = "    prompt = lab.fill(experiment).result(FilledPrompt).injected\n"


def python_for(setup: LabSetup, role: str, file_names: Iterable[str]) -> str:
    """`role` is that of the experiment's model. Every value of the visitor's goes through `repr`."""
    imports, body = BODIES[setup.view](setup)
    used = [name for name in file_names if name in setup.slots]
    models = {"chat": None, "vision": None, "speech": None} | {role: setup.model}
    settings = [f"{name}={model or 'none'!r}" for name, model in models.items()]
    if setup.view == "steering" and setup.lora:
        imports.append("ModelSettings")
        settings.append(f"models={{{setup.model!r}: ModelSettings(loras={{{setup.lora!r}: 'FOLDER'}})}}")
    start = START.substitute(
        imports=", ".join(imports),
        prompt=repr(setup.prompt),
        slots=repr(parse_definitions(setup.slots)),
        files=", ".join(f"{name!r}: Path({name!r})" for name in used),
        weight=setup.weight,
        raw=setup.raw,
        settings=", ".join(settings),
    )
    return start + body


def _answers(_: LabSetup) -> tuple[list[str], str]:
    return ["Answers"], "    print(lab.run(experiment).result(Answers))\n"


def _lens(setup: LabSetup) -> tuple[list[str], str]:
    return ["FilledPrompt", "Lens"], FILL + (
        f"    lens = lab.lens(prompt, pin={[setup.pin] if setup.pin else []!r}).result(Lens)\n"
        "    print([lens.likeliest(layer) for layer in range(len(lens.tokens))])\n"
    )


def _attention(setup: LabSetup) -> tuple[list[str], str]:
    return ["Attention", "FilledPrompt"], FILL + (
        f"    attention = lab.attention(prompt, position={setup.position}).result(Attention)\n"
        "    print(attention.weights)  # [layers, heads, positions]\n"
    )


def _patching(setup: LabSetup) -> tuple[list[str], str]:
    return ["FilledPrompt", "Patching"], FILL + (
        f"    other = lab.fill(replace(experiment, prompt={setup.other_prompt!r})).result(FilledPrompt).injected\n"
        "    print(lab.patch(prompt, other).result(Patching).effects)  # [layers, positions]\n"
    )


def _steering(setup: LabSetup) -> tuple[list[str], str]:
    positive, negative = setup.examples
    vectors = "[]"
    if setup.vector_file:
        vectors = f"lab.load_steering(Path({setup.vector_file!r}).read_bytes(), layer={setup.layer})"
    elif positive or negative:
        sets = f"\n        {positive!r},\n        {negative!r},\n        layer={setup.layer},\n    "
        vectors = f"[lab.steering_vector({sets}).result(Steering)]"
    return ["Answers", "FilledPrompt", "Lora", "Steering"], FILL + (
        f"    vectors = {vectors}\n"
        f"    steering = [replace(vector, scale={setup.strength}) for vector in vectors]\n"
        f"    print(lab.compare(prompt, steering, {setup.loras!r}).result(Answers))\n"
    )


# By view: the names that it imports, and its lines.
BODIES = {"answers": _answers, "lens": _lens, "attention": _attention, "patching": _patching, "steering": _steering}
