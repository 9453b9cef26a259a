"""The Python that repeats a run. Every value of the visitor's goes through `repr`."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template
from textwrap import indent

from demos.lab.setup import LabSetup
from engines.internal import Model, parse_definitions

EMBEDDED_BYTES = 1_000_000  # of files, in all; larger ones are read from beside the program

PROGRAM = Template("""import sys
from base64 import b64decode
from dataclasses import replace
from pathlib import Path

sys.path.append(".")  # unless Quartet is installed, run this in its folder
from engines import $imports

files = {$files}
experiment = Experiment(
    $prompt,
    slots=$slots,
    files=files,
    weight=$weight,
    raw=$raw,
    ablate=$ablate,
)
settings = Settings($settings)
with Quartet(settings) as quartet:
    lab = quartet.inject
    prompt = lab.fill(experiment).result(FilledPrompt).injected
    for model in $models:
        options = {"model": model, "ablate": experiment.ablate}
$body
""")
COMPARISON = Template("""\
    divergence = lab.diverge(prompt, $other, ablate=experiment.ablate).result(Divergence)
    print(divergence.distances.mean(axis=1), divergence.changed)
""")


def python_for(setup: LabSetup, models: Sequence[Model], files: Mapping[str, Path], *, sweep: bool = False) -> str:
    result, body = ("SweepPoint", "print(*lab.sweep(experiment, model=model), sep='\\n')") if sweep else _body(setup)
    imports = {"Experiment", "FilledPrompt", "Quartet", "Settings", *result.split()}
    names = [model.name for model in models]
    by_role = {role: [model.name for model in models if model.spec.role == role] for role in ("chat", "vision")}
    settings = f"chat={by_role['chat'] or 'none'!r}, vision={[*by_role['vision'], 'none'][0]!r}, speech='none'"
    if setup.loras:
        imports.add("ModelSettings")
        settings += f", models={{{setup.model!r}: ModelSettings(loras={{{setup.lora!r}: 'FOLDER'}})}}"
    comparison = COMPARISON.substitute(other=repr(names[1])) if names[1:] else ""
    used = {name: path for name, path in files.items() if name in setup.slots or name == setup.vector_file}
    program = PROGRAM.substitute(
        imports=", ".join(sorted(imports | ({"Divergence"} if comparison else set()))),
        files=_files(used),
        prompt=repr(setup.prompt),
        slots=repr(parse_definitions(setup.slots)),
        weight=setup.weight,
        raw=setup.is_raw,
        ablate=repr(setup.ablated),
        settings=settings,
        models=repr(names),
        body=indent(body, " " * 8),
    )
    return program + comparison


def _files(files: Mapping[str, Path]) -> str:
    if sum(path.stat().st_size for path in files.values()) > EMBEDDED_BYTES:
        return ", ".join(f"{name!r}: Path(__file__).with_name({name!r}).read_bytes()" for name in files)
    return ", ".join(f"{name!r}: b64decode({base64.b64encode(path.read_bytes())!r})" for name, path in files.items())


def _body(setup: LabSetup) -> tuple[str, str]:
    """The names that the view's lines import, and those lines."""
    match setup.view:
        case "answers" if setup.has_slots:
            return "Answers", "print(lab.run(experiment, model=model).result(Answers))"
        case "answers":
            return "Answers", "print(lab.compare(prompt, **options).result(Answers))"
        case "lens":
            return "Lens", (
                f"lens = lab.lens(prompt, pin={[setup.pin] if setup.pin else []!r}, **options).result(Lens)\n"
                "print([lens.likeliest(layer) for layer in range(len(lens.tokens))])"
            )
        case "attention":
            return "Attention", (
                f"attention = lab.attention(prompt, position={setup.position}, **options).result(Attention)\n"
                "print(attention.weights)  # [blocks, heads, positions]"
            )
        case "patching":
            return "Patching", (
                f"other = lab.fill(replace(experiment, prompt={setup.other_prompt!r})).result(FilledPrompt).injected\n"
                f"patching = lab.patch(prompt, other, by={setup.by!r}, answers={setup.answers!r}, **options)\n"
                "print(patching.result(Patching).effects)"
            )
    positive, negative = setup.examples
    vectors = "[]"
    if setup.vector_file:
        vectors = f"lab.load_steering(files[{setup.vector_file!r}], layer={setup.layer}, model=model)"
    elif positive or negative:
        sets = f"\n    {positive!r},\n    {negative!r},\n    layer={setup.layer},\n    **options,\n"
        vectors = f"[lab.steering_vector({sets}).result(Steering)]"
    return "Answers Lora Steering", (
        f"vectors = {vectors}\n"
        f"steering = [replace(vector, scale={setup.strength}) for vector in vectors]\n"
        f"print(lab.compare(prompt, steering, {setup.loras!r}, **options).result(Answers))"
    )
