<?xml version="1.0" encoding="UTF-8"?>
<edgarSubmission xmlns="http://www.sec.gov/edgar/nport" xmlns:ncom="http://www.sec.gov/edgar/nportcommon">
  <headerData><submissionType>NPORT-P</submissionType></headerData>
  <formData>
    <genInfo>
      <regName>Example Trust</regName>
      <regCik>1</regCik>
      <seriesName>Example Fund</seriesName>
      <seriesId>S000000001</seriesId>
      <repPdEnd>2025-12-31</repPdEnd>
      <repPdDate>2025-03-31</repPdDate>
    </genInfo>
    <fundInfo><netAssets>1000</netAssets></fundInfo>
    <invstOrSecs>
      <invstOrSec>
        <name>Alder Corp</name>
        <title>Alder Corp common stock</title>
        <identifiers><other otherDesc="Internal" value="A1"/></identifiers>
        <balance>10</balance>
        <units>NS</units>
        <curCd>USD</curCd>
        <valUSD>600</valUSD>
        <payoffProfile>Long</payoffProfile>
        <assetCat>EC</assetCat>
        <issuerCat>CORP</issuerCat>
        <invCountry>US</invCountry>
      </invstOrSec>
      <invstOrSec>
        <name>Birke AG</name>
        <title>Birke AG common stock</title>
        <identifiers><other otherDesc="Internal" value="B1"/></identifiers>
        <balance>10</balance>
        <units>NS</units>
        <currencyConditional curCd="EUR" exchangeRt="0.9"/>
        <valUSD>300</valUSD>
        <payoffProfile>Long</payoffProfile>
        <assetCat>EC</assetCat>
        <issuerCat>CORP</issuerCat>
        <invCountry>DE</invCountry>
      </invstOrSec>
      <invstOrSec>
        <name>Cedar plc</name>
        <title>Cedar plc common stock</title>
        <identifiers><other otherDesc="Internal" value="C1"/></identifiers>
        <balance>10</balance>
        <units>NS</units>
        <currencyConditional curCd="GBP" exchangeRt="0.9"/>
        <valUSD>100</valUSD>
        <payoffProfile>Long</payoffProfile>
        <assetCat>EC</assetCat>
        <issuerCat>CORP</issuerCat>
        <invCountry>GB</invCountry>
      </invstOrSec>
    </invstOrSecs>
    <signature><ncom:dateSigned>2025-05-20</ncom:dateSigned></signature>
  </formData>
</edgarSubmission>
