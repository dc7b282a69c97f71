"""The model gets what the task was written for: its pictures, and the environment of a login shell."""

import base64
import json

import pytest
from jobs import DONE, NEWER_PI, OLDER_PI, bash, run_job, write_task

# One pixel.
PICTURE = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
LOOKS = [{"calls": [{"name": "read", "args": {"path": "code.png"}}]}, DONE]

# As Debian's does, it throws the image's PATH away.
PROFILE = "export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n. ~/.bashrc\n"
BASHRC = """
[ -z "$PS1" ] && return
echo Welcome; echo Welcome >&2; read -r answer
echo read >>/logs/agent/readings
sleep 600 &
export PATH=/testbed/bin:$PATH:/last/bin EDITOR=vim NODE_OPTIONS=--no-such-flag
export OF_JOB=profile OF_TASK=profile LIST=$LIST:profile ODD=$'it\\'s\\n$(two) lines'
cd /
"""
PROGRAMS = {"testbed": "python", "venv": "python pip", "usr/local": "python pip", "last": "pip extra"}
IMAGE = "ENV PATH=/venv/bin:/usr/local/bin:/bin\n" + "".join(
    f"RUN mkdir -p /{folder}/bin && ln -s /bin/true /{folder}/bin/{name}\n"
    for folder, names in PROGRAMS.items()
    for name in names.split()
)
OWN_BASH_ENV = "RUN echo 'SOURCED=yes' >~/own.sh\nENV BASH_ENV=$HOME/own.sh\n"
ASKS = [
    bash("command -v python pip extra"),
    bash('echo "$OF_JOB $OF_TASK $LIST $EDITOR $PWD $ODD"'),
    bash("PATH=/bin bash -c 'echo $PATH $SOURCED'; echo $SOURCED"),
    DONE,
]
LOGINS = {
    "login": (BASHRC, ""),
    "own-bash-env": (BASHRC, OWN_BASH_ENV),
    "hangs": ("export PATH=/testbed/bin:$PATH; sleep 601", ""),
    "exits": ("exit", ""),
}


def run_cases(name, cases, scripted, tasks, **options):
    for case in cases:
        if case == "picture":
            build = "COPY code.png /app/code.png"
            write_task(tasks / case, "Case picture.", "cp /tmp/harbor-pi-agent/models.json /logs/verifier", build=build)
            (tasks / case / "environment/code.png").write_bytes(base64.b64decode(PICTURE))
            continue
        bashrc, more = LOGINS[case]
        build = f"{IMAGE}COPY profile /etc/profile\nCOPY bashrc /root/.bashrc\n{more}"
        of_task = '[environment.env]\nOF_TASK = "task"'
        write_task(tasks / case, f"Case {case}.", "! pgrep -f 'sleep 60[1]'", more=of_task, build=build)
        (tasks / case / "environment/profile").write_text(PROFILE)
        (tasks / case / "environment/bashrc").write_text(bashrc)
    server = scripted({f"Case {case}.": LOOKS if case == "picture" else ASKS for case in cases})
    job = run_job(name, tasks, server, "--ae", "OF_JOB=job", "--ae", "LIST=job", **options)
    assert [(trial.reward, trial.error) for trial in job.trials] == [(1, None)] * len(cases)
    return job.by_task, server


@pytest.fixture(scope="module")
def jobs(scripted, tmp_path_factory):
    setups = {
        NEWER_PI: (["picture", *LOGINS], {}),
        OLDER_PI: (["picture", "login"], {"version": OLDER_PI}),
        "off": (["picture", "login"], {"images": False, "login_env": False}),
    }
    return {
        name: run_cases(f"handicaps-{name}", cases, scripted, tmp_path_factory.mktemp("tasks"), **options)
        for name, (cases, options) in setups.items()
    }


def results(trial):
    return [event["result"]["content"][0]["text"].strip() for event in trial.of("tool_execution_end")]


@pytest.mark.parametrize("engine", [OLDER_PI, NEWER_PI])
def test_a_self_hosted_model_gets_the_picture_and_nothing_is_stated_in_the_users_name(jobs, engine):
    trials, server = jobs[engine]

    assert len(server.requests(f"data:image/png;base64,{PICTURE}")) == 1
    assert trials["picture"].settled["totals"]["imagesWithheld"] == 0
    (provider,) = json.loads(trials["picture"].read("verifier/models.json"))["providers"].values()
    assert provider["models"] == [{"id": "scripted"}]


def test_a_model_that_is_stated_to_be_text_only_gets_none_and_the_trial_says_so(jobs):
    trials, server = jobs["off"]

    assert server.requests(PICTURE) == []
    assert [event["kind"] for event in trials["picture"].of("intervention")] == ["image_withheld"]


@pytest.mark.parametrize("engine", [OLDER_PI, NEWER_PI])
def test_commands_get_the_login_shells_variables_and_lose_none_of_the_jobs_or_the_images(jobs, engine):
    trials, server = jobs[engine]

    assert results(trials["login"]) == [
        "/testbed/bin/python\n/venv/bin/pip\n/last/bin/extra",
        "job task job:profile true /app it's\n$(two) lines",
        "/bin",
    ]
    assert trials["login"].read("agent/readings") == "read\n"
    assert server.requests("Welcome") == []


def test_the_images_own_bash_env_is_still_read(jobs):
    programs, _, nested = results(jobs[NEWER_PI][0]["own-bash-env"])

    assert (programs.split()[0], nested) == ("/testbed/bin/python", "/bin yes\nyes")


@pytest.mark.parametrize(("job", "case"), [(NEWER_PI, "hangs"), (NEWER_PI, "exits"), ("off", "login")])
def test_without_a_login_shell_commands_get_the_images_environment(jobs, job, case):
    trial = jobs[job][0][case]

    assert results(trial)[0].split()[:2] == ["/venv/bin/python", "/venv/bin/pip"]
    assert ("login shell failed" in trial.read("trial.log")) == (job != "off")
    assert not (trial.folder / "agent/readings").exists()
