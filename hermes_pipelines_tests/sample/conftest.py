import pytest

from hermes_pipelines.sample import SampleGenerator


@pytest.fixture(scope="package")
def sample():
    return SampleGenerator(fund_count=12, quarter_count=4, mean_positions=120)


@pytest.fixture(scope="package")
def zip_paths(sample, tmp_path_factory):
    directory = tmp_path_factory.mktemp("zips")
    return [sample.write_quarter(directory, quarter) for quarter in sample.quarter_names]


@pytest.fixture(scope="package")
def xml_files(sample, tmp_path_factory):
    return sample.write_xml(tmp_path_factory.mktemp("xml"), sample.last_quarter)
