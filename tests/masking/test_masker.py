import base64

from chartquilt.masking.known import credentials_in
from chartquilt.masking.masker import Masker


def knowing(data):
    masker = Masker()
    masker.learn(lambda: credentials_in(data))
    return masker


def test_a_known_credential_is_masked_wherever_it_recurs_but_a_common_word_is_not():
    values = {"db": {"password": "s3cr/et!", "user": "nova-db"}, "mq": {"password": "password"}}
    text = "use s3cr/et! or s3cr%2Fet%21 or czNjci9ldCE= as the password of nova-db"
    shown = "use (masked) or (masked) or (masked) as the password of nova-db"
    assert knowing(values).text(text) == knowing(values).message(text) == shown


def test_a_password_that_is_a_plain_word_is_masked_in_a_file_as_a_whole_word():
    masker = knowing({"password": "sunshine", "rootPassword": 123456, "password/post": "update"})
    text = '"app" "sunshine" c3Vuc2hpbmU= 123456 sunshines 1234567 update'
    assert masker.text(text) == '"app" "(masked)" (masked) (masked) sunshines 1234567 update'


def test_a_plain_word_is_masked_whatever_marks_it_as_a_password_and_after_an_escape():
    env = [{"name": "DB_PASSWORD", "value": "shadow"}]
    masker = knowing({"env": env, "passwords": {"app": "walrus"}, "secret": "dbcert"})
    assert masker.text(r"a%3Ashadow b\nwalrus dbcert") == r"a%3A(masked) b\n(masked) dbcert"


def test_credentials_that_overlap_leave_no_part_of_either():
    masker = knowing([{"password": "one-two-3"}, {"password": "two-3-four"}, {"token": "one-tw"}])
    assert masker.text("a one-two-3-four b") == "a (masked) b"
    assert masker.message("a one-two-3-four b one-tw") == "a (masked) b (masked)"


def test_each_of_many_credentials_with_one_start_is_masked():
    passwords = [f"shared-start-{number}!" for number in range(3000)]
    masker = knowing([{"password": password} for password in passwords])
    assert {masker.text(f"use {password}") for password in passwords} == {"use (masked)"}
    assert masker.text("use shared-start-3000!") == "use shared-start-3000!"


def test_a_plain_word_of_a_secret_is_masked_in_a_file_but_not_in_a_sentence():
    masker = knowing({"kind": "Secret", "data": {"a": base64.b64encode(b"blue-moon").decode()}})
    assert masker.text("use blue-moon") == "use (masked)"
    assert masker.message("use blue-moon") == "use blue-moon"


def test_a_credential_of_letters_is_not_found_within_a_word_of_a_sentence():
    masker = knowing({"password": "Transport"})
    assert masker.message("Transport, Transports") == "(masked), Transports"


def test_an_objects_name_is_shown_in_a_file():
    masker = knowing({"secret": "nova-tls"})
    assert masker.text("mount nova-tls") == "mount (masked)"
    masker.learn_object_names(["nova-tls-public"])
    assert masker.text("mount nova-tls") == "mount nova-tls"


def test_a_credential_that_is_learnt_later_is_masked_from_then_on():
    masker = Masker()
    assert masker.text("use s3cr/et!") == masker.message("use s3cr/et!") == "use s3cr/et!"
    masker.learn(lambda: credentials_in({"password": "s3cr/et!"}))
    assert masker.text("use s3cr/et!") == masker.message("use s3cr/et!") == "use (masked)"
