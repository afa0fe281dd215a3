"""What the routes answer, and what they refuse."""

import struct
import zlib

import pytest

from farzoo.serving import schema
from farzoo.serving.limits import MAX_FILES

TREE = (("red", "colour"), ("green", "cold"), ("blue", "cold"), ("cold", "colour"))


@pytest.mark.parametrize("taxonomy", [None, TREE])
def test_a_form_gets_the_rows_of_predict_in_order(start, predictor_of, png, taxonomy):
    server = start(predictor_of(taxonomy=taxonomy))
    images = {f"{place} 裂果 <b>.png": png((25 * place, 250 - 25 * place, 5)) for place in range(10)}
    images["far larger.png"] = png("red", (400, 400))
    files = [(f"field{place % 2}", item) for place, item in enumerate(images.items())]
    response = server.http.post("/predict", files=files)
    expected = server.predictor.predict(images.values())
    assert response.status_code == 200
    assert response.json() == [
        prediction.to_json() | {"image": name} for name, prediction in zip(images, expected, strict=True)
    ]
    documented = schema.Prediction.model_validate(response.json()[-1])
    assert documented.hint
    assert bool(documented.path) == bool(taxonomy)


@pytest.mark.parametrize("kind", ["image/png", "application/x-www-form-urlencoded", ""])
def test_a_whole_body_is_one_image(start, png, kind):
    http = start().http
    (row,) = http.post("/predict", content=png("red"), headers={"Content-Type": kind}).json()
    assert (row["image"], row["labels"]) == ("0", ["red"])


def test_a_chunked_body_that_is_too_large_to_keep_in_memory(start, png):
    chunks = iter([png("blue"), bytes(3_000_000)])
    (row,) = start().http.post("/predict?name=belt 7", content=chunks).json()
    assert (row["image"], row["labels"]) == ("belt 7", ["blue"])


def test_an_unreadable_image_is_named_and_the_others_keep_their_verdicts(start, png):
    files = {"good.png": png("red"), "half.png": png("red")[:50], "empty.png": b"", "notes.txt": b"notes"}
    response = start().http.post("/predict", files=[("images", item) for item in files.items()])
    assert response.status_code == 422
    answer = schema.Unreadable.model_validate(response.json())
    assert "empty.png: the file is empty\nnotes.txt: not an image" in answer.detail
    assert [(row.labels, row.review, bool(row.error)) for row in answer.predictions] == [
        (["red"], False, False),
        *[([], True, True)] * 3,
    ]


def test_too_many_pixels_are_refused_from_the_header(start, png):
    small = png("red")
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + small[24:29]
    huge = small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
    response = start().http.post("/predict", content=huge)
    assert response.status_code == 422
    assert "limit of 150 megapixels" in response.json()["detail"]


def test_too_large_an_upload_with_or_without_a_length(start, png):
    server = start(max_upload_mb=0.1, max_requests=1)
    form = server.http.build_request("POST", "/predict", files={"images": ("a.png", bytes(200_000))})
    form_type = {"Content-Type": form.headers["Content-Type"]}
    for upload in (
        {"content": bytes(5_000_000)},
        {"content": iter([bytes(60_000)] * 50)},
        {"content": iter([form.read()]), "headers": form_type},
    ):
        response = server.http.post("/predict", **upload)
        assert response.status_code == 413
        assert "limit of 0.1 MB" in response.json()["detail"]
    assert server.status(server.begin_post(10**12)) == 413
    assert server.http.post("/predict", content=png("red")).status_code == 200


def test_bad_forms(start, png):
    http, kind = start().http, {"Content-Type": "multipart/form-data; boundary=b"}
    causes = {
        "Too many files": {"files": [("images", png("red"))] * (MAX_FILES + 1)},
        "holds no file": {"content": b"--b--\r\n", "headers": kind},
        "Invalid multipart": {"content": b"no form", "headers": kind},
        "Missing boundary": {"content": b"no form", "headers": {"Content-Type": "multipart/form-data"}},
    }
    for cause, upload in causes.items():
        response = http.post("/predict", **upload)
        assert response.status_code == 400
        assert cause in response.json()["detail"]
    assert len(http.post("/predict", files=[("images", png("red"))] * MAX_FILES).json()) == MAX_FILES


def test_no_path_or_url_is_opened(start, png, tmp_path):
    server, photo = start(), tmp_path / "photo.png"
    photo.write_bytes(png("red"))
    for named in (str(photo), photo.as_uri(), f"{server.url}/health"):
        uploads = [
            {"files": {"images": (None, named)}},
            {"files": {"images": (named, b"")}},
            {"params": {"name": named}},
            {"json": {"images": [named]}},
            {"content": named},
        ]
        statuses = [server.http.post("/predict", **upload).status_code for upload in uploads]
        assert statuses == [400, 422, 422, 422, 422]
    assert server.predictor.score.batches == []


def test_a_failure_of_the_model_is_a_500_and_the_server_goes_on(start, png, caplog):
    server = start()
    server.predictor.score.failure = RuntimeError("out of memory")
    assert server.http.post("/predict", files=[("images", png("red"))] * 6).status_code == 500
    assert "out of memory" in caplog.text
    server.predictor.score.failure = None
    assert server.http.post("/predict", content=png("red")).status_code == 200


def test_model_information(start, predictor_of):
    info = start(predictor_of(synthetic=True), max_upload_mb=7).http.get("/model").json()
    assert (info["model"], info["synthetic"], info["recipe"]) == ("12345678-synthetic", True, "fast")
    assert info["thresholds"] == {"red": 0.5, "green": 0.5, "blue": 0.5}
    assert (info["image_size"], info["max_upload_mb"]) == ([8, 12], 7)


@pytest.mark.parametrize("token", [None, "a-token"])
def test_the_openapi_description(start, token):
    paths = start(token=token).http.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/predict", "/model", "/health"}
    predict = paths["/predict"]["post"]
    assert "multipart/form-data" in predict["requestBody"]["content"]
    assert {"200", "413", "422", "503"} <= set(predict["responses"])
    assert ("security" in predict, "401" in predict["responses"]) == (bool(token), bool(token))
